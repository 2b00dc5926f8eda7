//go:build e2e && linux

package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/cli/supportbundle"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/test/rig"
)

// scrapeCredentials follows docs/operating.md, and returns what Prometheus needs.
func (h *host) scrapeCredentials(t *testing.T) (token, ca string) {
	t.Helper()
	management, access := h.Management(t), rig.Built(t, "examples/prometheus/access.yaml")
	management.Run(t, "apply", "-f", access)
	t.Cleanup(func() { management.Run(t, "delete", "-f", access, "--ignore-not-found") })
	token = management.Run(t, "create", "token", "prometheus", "-n", "kube-system", "--duration=87600h")
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(h.Wetdock.Run(t, "kubeconfig")))
	must(t, err)
	return token, string(config.CAData)
}

func TestMetricsAndHealth(t *testing.T) {
	h := sharedHost(t)
	token, ca := h.scrapeCredentials(t)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pki.Pool(ca), ServerName: wire.ServiceName}}}
	defer client.CloseIdleConnections()
	fetch := func(path, token string) string {
		req, err := http.NewRequest(http.MethodGet, "https://127.0.0.1:7443"+path, nil)
		must(t, err)
		if token != "" {
			req.Header.Set("Authorization", "Bearer "+token)
		}
		resp, err := client.Do(req)
		must(t, err)
		defer resp.Body.Close()
		body, err := io.ReadAll(resp.Body)
		must(t, err)
		return fmt.Sprint(resp.StatusCode, " ", string(body))
	}
	assertEqual(t, "/healthz", fetch("/healthz", ""), "200 ok\n")
	assertEqual(t, "/readyz", fetch("/readyz", ""), "200 ok\n")
	assertMatches(t, fetch("/metrics", ""), "^401 ")
	assertMatches(t, fetch("/metrics", token[:len(token)-8]+"AAAAAAAA"), "^401 ")
	assertMatches(t, fetch("/metrics", h.Management(t).Run(t, "create", "token", "default")), "^403 ")
	assertMatches(t, fetch("/v1/service/logs", token), "^40[13] ")
	const dev = `cluster="dev",`
	eventually(t, func() error {
		return matches(fetch("/metrics", token), "^200 ", `wetdock_clusters\{state="Ready"\} [1-9]`, `wetdock_disk_free_bytes [1-9]`,
			`wetdock_tunnel_up\{`+dev+`node="dev-1",project="default"\} 1`, `wetdock_etcd_size_bytes\{`+dev+`.*\} [1-9]`,
			`wetdock_certificate_expiry_timestamp_seconds\{`+dev+`name="node/dev-2".*\} [1-9]`,
			`wetdock_certificate_expiry_timestamp_seconds\{cluster="management",name="service-ca".*\} [1-9]`,
			`wetdock_pool_addresses\{.*\} [1-9]`, `controller_runtime_reconcile_errors_total\{controller="cluster"\}`, "go_goroutines")
	})
}

// supportBundle creates a support bundle, and returns its files by name.
func (h *host) supportBundle(t *testing.T, wetdock rig.Tool) (files map[string]string, summary supportbundle.Summary) {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{}
	path := filepath.Join(dir, "b.tar.gz")
	summary = rig.Get[supportbundle.Summary](t, wetdock, "doctor", "--bundle="+path)
	assertFails(t, wetdock.Try("doctor", "--bundle="+path), "exists")
	for name := range strings.FieldsSeq(h.Env.Run(t, "tar", "-xvzf", path, "-C", dir)) {
		text, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		files[strings.TrimPrefix(name, "wetdock-bundle/")] = string(text)
	}
	return files, summary
}

func TestBundleHoldsNoSecret(t *testing.T) {
	c := dev(t)
	password, note, keys := "planted-"+randomid.New(), "planted-"+randomid.New(), c.keys(t)
	c.management.Run(t, "create", "secret", "generic", "planted", "--from-literal=password="+password)
	c.management.Run(t, "annotate", "cluster", "dev", "planted="+note)
	t.Cleanup(func() {
		c.management.Run(t, "delete", "secret", "planted")
		c.management.Run(t, "annotate", "cluster", "dev", "planted-")
	})
	joinToken, jwt := c.Wetdock.Run(t, "node", "token", "dev", "--ttl=1m"), c.kubectl.Run(t, "create", "token", "default")
	// As if a program had logged them.
	leak := fmt.Sprintf("\nmarker %s %s %s http://ann:%s@proxy %q\n%s", password, joinToken, jwt, note, keys.CA[0].Key,
		keys.ServiceAccount[0].Private)
	logs := []string{filepath.Join(c.Home.Logs(), "service.log"), filepath.Join(c.planeDir(t), "logs", "kube-scheduler.log")}
	for _, path := range logs {
		before, err := os.ReadFile(path)
		must(t, err)
		c.Env.WithInput(leak).Run(t, "sh", "-c", `cat >>"$0"`, path)
		t.Cleanup(func() { must(t, os.WriteFile(path, before, 0o600)) }) // Other tests search the logs too.
	}
	secrets := []string{password, note, joinToken, jwt, base64.StdEncoding.EncodeToString(keys.Encryption[0].Secret)}
	for _, key := range []string{keys.CA[0].Key, keys.ServiceAccount[0].Private, keys.Leaves["admin"].Key} {
		secrets = append(secrets, strings.Split(key, "\n")[1], base64.StdEncoding.EncodeToString([]byte(key)))
	}

	files, summary := c.supportBundle(t, c.Wetdock)
	for name, text := range files {
		for i, secret := range secrets {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds secret %d", name, i)
			}
		}
	}
	for name, want := range map[string]string{
		"service/service.log":             "marker " + regexp.QuoteMeta(supportbundle.Removed),
		"clusters/dev/kube-scheduler.log": "marker " + regexp.QuoteMeta(supportbundle.Removed),
		"clusters/dev/dev-2/kubelet.log":  "kubelet", "service/metrics.txt": "wetdock_clusters", "project/clusters.json": `"name": "dev"`,
		"findings.json": "verdict",
	} {
		if err := matches(files[name], want); err != nil {
			t.Errorf("%s: %.300v; missing: %v", name, err, summary.Missing)
		}
	}

	// A viewer of another project.
	c.Wetdock.Run(t, "project", "create", "bundled")
	t.Cleanup(func() { c.Wetdock.Run(t, "project", "delete", "bundled", "--yes") })
	c.Wetdock.Run(t, "project", "grant", "bundled", "ann", "--role=viewer")
	for _, project := range []string{"bundled", "default"} {
		files, summary = c.supportBundle(t, c.wetdockWithCertificate(t, "ann").With("--project", project))
		for name, text := range files {
			if strings.HasPrefix(name, "clusters/") || strings.HasSuffix(name, ".log") || strings.Contains(text, "dev-1") {
				t.Errorf("ann's bundle of %s holds %s", project, name)
			}
		}
		if _, own := files["project/clusters.json"]; own != (project == "bundled") || len(summary.Missing) == 0 {
			t.Errorf("ann's bundle of %s has its clusters: %t; missing: %v", project, own, summary.Missing)
		}
	}
}

// wetdockWithCertificate returns wetdock with a separate home, for a user who authenticates to the management API with
// a client certificate.
func (h *host) wetdockWithCertificate(t *testing.T, name string) rig.Tool {
	t.Helper()
	var ring struct{ Management struct{ CA pki.Authority } }
	must(t, atomicfile.ReadJSON(h.Home.Keys(), &ring))
	pair, err := ring.Management.CA.Issue(pki.Client(name), time.Now())
	must(t, err)
	config, err := clientcmd.LoadFromFile(h.Home.ClientConfig())
	must(t, err)
	user, own := config.AuthInfos[config.CurrentContext], home.Home(t.TempDir())
	user.ClientCertificateData = []byte(pair.Cert)
	user.ClientKeyData = []byte(pair.Key)
	must(t, clientcmd.WriteToFile(*config, own.ClientConfig()))
	return h.Wetdock.WithEnv("WETDOCK_HOME="+string(own), "KUBECONFIG="+filepath.Join(string(own), "none"))
}

func TestKubectlExample(t *testing.T) {
	h := sharedHost(t)
	h.deleteAfter(t, "by-kubectl")
	sh := h.Env.WithEnv("KUBECONFIG="+h.WriteFile(t, h.Wetdock.Run(t, "kubeconfig")),
		"PATH="+filepath.Dir(rig.Upstream(t, "kubectl"))+":"+os.Getenv("PATH"))
	kubeconfig := sh.Run(t, rig.Built(t, "examples/kubectl/create.sh"))
	h.KubectlWith(t, kubeconfig).Run(t, "get", "serviceaccount/default")
	sh.Run(t, rig.Built(t, "examples/kubectl/destroy.sh"))
	assertFails(t, h.Wetdock.Try("cluster", "status", "by-kubectl"), "no cluster")
}
