//go:build e2e && examples && linux

package e2e

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

// copyOfExample copies an example to a directory that a tool may write to.
func copyOfExample(t *testing.T, name string, files map[string]string) string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(rig.Built(t, "examples/"+name))))
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestTerraformExample(t *testing.T) {
	h := sharedHost(t)
	h.deleteAfter(t, "by-terraform")
	dir := copyOfExample(t, "terraform", map[string]string{"management.yaml": h.Wetdock.Run(t, "kubeconfig")})
	terraform := h.Env.WithEnv("CHECKPOINT_DISABLE=1").With(rig.Built(t, ".tools/examples/bin/terraform"), "-chdir="+dir)
	terraform.Run(t, "init", "-plugin-dir="+rig.Built(t, ".tools/examples/plugins"))
	terraform.Run(t, "apply", "-auto-approve")
	must(t, hasCondition(h.status(t, "by-terraform").Status.Conditions, v1.ConditionReady, metav1.ConditionTrue))
	h.KubectlWith(t, terraform.Run(t, "output", "-raw", "kubeconfig")).Run(t, "get", "node/by-terraform-1")
	terraform.Run(t, "plan", "-detailed-exitcode") // It sees no drift.
	terraform.Run(t, "destroy", "-auto-approve")
	assertFails(t, h.Wetdock.Try("cluster", "status", "by-terraform"), "no cluster")
}

func TestPrometheusExample(t *testing.T) {
	h := sharedHost(t)
	token, ca := h.scrapeCredentials(t)
	dir := copyOfExample(t, "prometheus", map[string]string{"token": token, "ca.crt": ca})
	ctx, stop := context.WithCancel(t.Context())
	server := h.Env.Command(ctx, rig.Built(t, ".tools/examples/bin/prometheus"), "--log.level=warn",
		"--config.file="+dir+"/prometheus.yaml", "--storage.tsdb.path="+dir+"/data", "--web.listen-address=127.0.0.1:9090")
	server.Stderr = t.Output()
	must(t, server.Start())
	defer func() {
		stop()
		_ = server.Wait()
	}()
	const api = "http://127.0.0.1:9090/api/v1/"
	eventually(t, func() error {
		return get(h.net, api+"query?query=wetdock_tunnel_up", `"node":"dev-1"[^\]]*,"1"\]`)
	})
	alerts, err := os.ReadFile(filepath.Join(dir, "alerts.yaml"))
	must(t, err)
	evaluated := strings.Repeat(`"health":"ok".*`, strings.Count(string(alerts), "- alert:"))
	eventually(t, func() error { return get(h.net, api+"rules", evaluated) })
}
