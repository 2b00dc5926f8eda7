//go:build upstream && linux

// Package upstream runs Kubernetes' own e2e tests on a fresh wetdock cluster, in a network namespace with no route out.
// FOCUS and SKIP are regular expressions that pick tests by name; PROCS is how many run at once.
package upstream

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/test/rig"
)

// defaultFocus selects the tests whose traffic goes through the tunnel, and those of NetworkPolicy.
var defaultFocus = strings.Join([]string{
	`AdmissionWebhook`,
	`CustomResourceConversionWebhook`,
	`Kubectl (exec|logs|Port forwarding) `,
	`Kubectl client Simple pod .*(exec|attach|port-forward)`,
	`Pods should support .* over websockets`,
	`Proxy version v1`,
	`Netpol|NetworkPolicy`,
}, "|")

const (
	nodes       = 2
	clusterName = "upstream"
	clusterYAML = `apiVersion: wetdock.io/v1
kind: Cluster
metadata: {name: %s}
spec:
  version: %q
  nodes: %d
  registries: [{host: registry.k8s.io, mirrors: ["http://%s:%d"]}]
`
)

func TestMain(m *testing.M) { nstest.Main(m) }

func TestUpstream(t *testing.T) {
	focus, skip := cmp.Or(os.Getenv("FOCUS"), defaultFocus), os.Getenv("SKIP")
	for _, pattern := range []string{focus, skip} {
		if _, err := regexp.Compile(pattern); err != nil {
			t.Fatalf("FOCUS and SKIP must be regular expressions: %v", err)
		}
	}
	prepared := preparedDir(t)
	s := rig.New(t)
	port := serveImages(t, prepared)
	s.Wetdock.Run(t, "up", "-f", s.WriteFile(t, fmt.Sprintf(clusterYAML, clusterName, rig.Minor, nodes, wire.HostName, port)))
	kubeconfig, hosts := withHostName(t, s.Wetdock.Run(t, "cluster", "kubeconfig", clusterName))

	report := filepath.Join(s.Dir, "report.json")
	args := []string{
		"--procs=" + cmp.Or(os.Getenv("PROCS"), "6"), "--timeout=" + timeLeft(t).String(),
		"--no-color", "--silence-skips", "--json-report=" + report, "--focus=" + focus,
	}
	if skip != "" {
		args = append(args, "--skip="+skip)
	}
	if _, err := os.Stat("/proc/net/sctp"); err != nil {
		t.Log("the tests that open SCTP sockets are left out; to run them, load the kernel's module sctp")
		args = append(args, "--skip=SCTPConnectivity")
	}
	// Without --num-nodes, a parallel run skips the tests that need two.
	args = append(args, filepath.Join(prepared, "e2e.test"), "--", "--provider=skeleton", "--disable-log-dump",
		"--kubeconfig="+s.WriteFile(t, kubeconfig), "--kubectl-path="+rig.Upstream(t, "kubectl"), fmt.Sprint("--num-nodes=", nodes))

	// The PID namespace ends all of ginkgo's processes with it; the mount namespace keeps /etc/hosts its own.
	ginkgo := s.Env.With("unshare", "--mount", "--pid", "--kill-child", "--mount-proc",
		"sh", "-c", `mount --bind "$0" /etc/hosts && exec "$@"`, s.WriteFile(t, hosts), filepath.Join(prepared, "ginkgo"))
	cmd := ginkgo.Command(context.Background(), args...)
	cmd.Dir = s.Dir
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		t.Errorf("ginkgo: %v", err)
	}
	checkReport(t, report)
}

func preparedDir(t *testing.T) string {
	t.Helper()
	dir := rig.Tool{}.Run(t, "./prepare", "--path")
	if _, err := os.Stat(dir); err != nil {
		t.Fatalf("run test/upstream/prepare first, or make test-upstream: %v", err)
	}
	return dir
}

// withHostName moves a kubeconfig's TLS name into its address, and returns a hosts file that resolves it.
// The e2e tests override the address, and client-go then forgets tls-server-name.
func withHostName(t *testing.T, text string) (kubeconfig, hosts string) {
	t.Helper()
	config, err := clientcmd.Load([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	cluster := config.Clusters[config.Contexts[config.CurrentContext].Cluster]
	server, err := url.Parse(cluster.Server)
	if err != nil {
		t.Fatal(err)
	}
	hosts = fmt.Sprintf("127.0.0.1 localhost\n%s %s\n", server.Hostname(), cluster.TLSServerName)
	server.Host = net.JoinHostPort(cluster.TLSServerName, server.Port())
	cluster.Server = server.String()
	cluster.TLSServerName = ""
	data, err := clientcmd.Write(*config)
	if err != nil {
		t.Fatal(err)
	}
	return string(data), hosts
}

// timeLeft returns a timeout that stops ginkgo early enough for it to write its report.
func timeLeft(t *testing.T) time.Duration {
	deadline, ok := t.Deadline()
	if !ok {
		return 24 * time.Hour
	}
	return (time.Until(deadline) * 9 / 10).Round(time.Second)
}
