//go:build e2e && linux

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/wetdock/wetdock/test/rig"
)

func TestTunnelCarries(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("shell", "dev-1", busyboxImage, running(echoScript)), pod("web", "dev-2", helloImage))
	c.kubectl.Run(t, "expose", "pod/web", "--port=80", "--target-port=8080")
	proxy := func(t *testing.T, path, want string) {
		eventually(t, func() error { return succeeded(c.kubectl.Try("get", "--raw", "/api/v1/"+path), want) })
	}

	t.Run("exec", func(t *testing.T) {
		assertEqual(t, "the greeting", c.kubectl.Run(t, "exec", "web", "--", "hello"), "Hello from web")
		r := c.exec("shell", "echo out; echo err >&2; exit 7")
		assertEqual(t, "output and exit code", []any{r.Stdout, r.Code}, []any{"out\n", 7})
		assertMatches(t, r.Stderr, `(?m)^err$`)
	})
	t.Run("exec over SPDY", func(t *testing.T) {
		must(t, succeeded(c.kubectl.WithEnv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false").Try("exec", "web", "--", "hello"), "Hello from web"))
	})
	t.Run("a reply after the input's end", func(t *testing.T) {
		input := string(make([]byte, 3_000_000))
		assertEqual(t, "bytes counted", c.kubectl.WithInput(input).Run(t, "exec", "-i", "shell", "--", "wc", "-c"), "3000000")
	})
	t.Run("attach", func(t *testing.T) {
		execSession{c.kubectl.Start(t, "attach", "-i", "shell")}.roundTrip(t, "through attach")
	})
	t.Run("logs -f", func(t *testing.T) {
		logs := c.kubectl.Start(t, "logs", "-f", "web")
		logs.Await(t, "is serving")
		proxy(t, "namespaces/"+c.namespace+"/pods/web:8080/proxy/while-following", "Hello")
		logs.Await(t, "while-following")
	})
	t.Run("cp", func(t *testing.T) {
		sent := make([]byte, 8<<20)
		_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
		dir := t.TempDir()
		must(t, os.WriteFile(filepath.Join(dir, "sent"), sent, 0o600))
		c.kubectl.Run(t, "cp", filepath.Join(dir, "sent"), "shell:/tmp/file")
		c.kubectl.Run(t, "cp", "shell:/tmp/file", filepath.Join(dir, "back"))
		back, err := os.ReadFile(filepath.Join(dir, "back"))
		must(t, err)
		if !bytes.Equal(back, sent) {
			t.Errorf("the %d bytes that came back differ from the %d sent", len(back), len(sent))
		}
	})
	t.Run("port-forward", func(t *testing.T) {
		addr := c.kubectl.Start(t, "port-forward", "--address=127.0.0.1", "pod/web", ":8080").Await(t, `from (\S+) ->`)[1]
		must(t, get(c.net, "http://"+addr, "Hello from web"))
	})
	t.Run("the pod proxy", func(t *testing.T) { proxy(t, "namespaces/"+c.namespace+"/pods/web:8080/proxy/", "Hello from web") })
	t.Run("the Service proxy", func(t *testing.T) { proxy(t, "namespaces/"+c.namespace+"/services/web:80/proxy/", "Hello from web") })
	t.Run("the node proxy", func(t *testing.T) { proxy(t, "nodes/dev-2/proxy/stats/summary", `"nodeName": ?"dev-2"`) })
}

func TestStalledReaderHoldsUpNobody(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("shell", "dev-1", busyboxImage))
	for range 3 {
		flood := c.kubectl.Command(t.Context(), "exec", "shell", "--", "head", "-c", "1000000000", "/dev/zero")
		output, err := flood.StdoutPipe()
		must(t, err)
		must(t, flood.Start())
		t.Cleanup(func() { _ = flood.Wait() })
		_, err = io.CopyN(io.Discard, output, 1<<20)
		must(t, err)
	}
	// The floods have stalled once their writers make no more progress.
	var last string
	eventually(t, func() error {
		r := c.exec("shell", "for pid in $(pidof head); do grep wchar /proc/$pid/io; done")
		if previous := last; r.Err != nil || r.Stdout == "" || r.Stdout != previous {
			last = r.Stdout
			return fmt.Errorf("the floods went from %q to %q %s", previous, r.Stdout, r.Stderr)
		}
		return nil
	})

	r := c.exec("shell", "head -c 20000000 /dev/zero")
	must(t, r.Err)
	assertEqual(t, "bytes beside the stalled streams", len(r.Stdout), 20_000_000)
	assertMemoryAtMost(t, "the gateway", programPID(t, c.planeDir(t), "gateway"), 128)
	assertMemoryAtMost(t, "the agent", programPID(t, c.machineDir(t, "dev-1"), "agent"), 128)
}

func assertMemoryAtMost(t *testing.T, what string, pid int, limit float64) {
	t.Helper()
	used, err := rig.AnonymousMemory(pid)
	must(t, err)
	if used > limit {
		t.Errorf("%s holds %.0f MiB, want at most %.0f", what, used, limit)
	}
}

func TestAdmissionWebhooks(t *testing.T) {
	c := dev(t)
	ca := serveTLS(t, c.internet.Listen(webAddress+":8443"), http.HandlerFunc(denyAll), "hook.example.test", "hook."+c.namespace+".svc")
	bundle, err := json.Marshal(ca)
	must(t, err)

	t.Run("by Service", func(t *testing.T) {
		// The pod passes its connections on to the test's server.
		c.startPods(t, pod("hook", "dev-2", busyboxImage, running("exec nc -ll -p 8443 -e nc "+webAddress+" 8443")))
		c.kubectl.Run(t, "expose", "pod/hook", "--port=443", "--target-port=8443")
		admit := c.webhook(t, "service", fmt.Sprintf("{caBundle: %s, service: {namespace: %s, name: hook}}", bundle, c.namespace))
		eventually(t, func() error { return failed(admit(), "the webhook says no to hook."+c.namespace) })
	})
	t.Run("by URL", func(t *testing.T) {
		admit := c.webhook(t, "url", fmt.Sprintf("{caBundle: %s, url: 'https://hook.example.test:8443/'}", bundle))
		eventually(t, func() error { return failed(admit(), "the webhook says no to hook.example.test") })
	})
}

func TestWebhookWithAPublicCA(t *testing.T) {
	h := sharedHost(t)
	ca := serveTLS(t, h.internet.Listen(webAddress+":8444"), http.HandlerFunc(denyAll), "public.example.test")
	h.Env.WithInput(string(ca)).Run(t, "sh", "-c", "mkdir -p /etc/ssl/certs; cat >>/etc/ssl/certs/ca-certificates.crt")
	h.deleteAfter(t, "trusting")
	admit := h.applyCluster(t, "trusting", "{nodes: 1, "+noMetricsServer+"}").webhook(t, "public",
		"{url: 'https://public.example.test:8444/'}")
	eventually(t, func() error { return failed(admit(), "the webhook says no to public.example.test") })
}

func denyAll(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "not an AdmissionReview", http.StatusBadRequest)
		return
	}
	review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID,
		Result: &metav1.Status{Message: "the webhook says no to " + r.Host}}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

// webhook registers a webhook for one ConfigMap, and returns a function that tries to create it.
func (c *cluster) webhook(t *testing.T, name, clientConfig string) (admit func() rig.Result) {
	t.Helper()
	name = c.namespace + "-" + name
	c.apply(t, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: %[1]s.example.test
  clientConfig: %[2]s
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  matchConditions: [{name: mine, expression: 'request.name == "%[1]s"'}]
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 3
`, name, clientConfig)
	t.Cleanup(func() { c.kubectl.Run(t, "delete", "validatingwebhookconfiguration", name) })
	return func() rig.Result { return c.kubectl.Try("create", "configmap", name, "--dry-run=server") }
}
