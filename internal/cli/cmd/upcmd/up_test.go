//go:build linux

package upcmd_test

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const clusterHead = "apiVersion: wetdock.io/v1\nkind: Cluster\nmetadata: {name: dev}\n"

func TestUpThenUpAgain(t *testing.T) {
	w := clitest.New(t)
	t.Setenv("PATH", t.TempDir())
	_ = os.Remove(w.Home.ClientConfig())
	w.Write(w.Kubeconfig, "# mine\napiVersion: v1\nkind: Config\ncurrent-context: work\n")
	w.Succeed("default/dev", "up", "--listen", ":9").Exits(0, "✓ service").Prints("2 nodes", "Try next: wetdock kubectl get nodes")
	w.WantWrites("POST clusters/default/dev")
	if o := w.Host.Calls[0].(host.UpOptions); o.Home != w.Home || o.System || o.Nodes != 2 || o.Listen != ":9" {
		t.Errorf("options = %+v", o)
	}
	before := string(clitest.Must(os.ReadFile(w.Kubeconfig)))
	if !strings.HasPrefix(before, "# mine\n") || w.Contexts().CurrentContext != "wetdock-dev" {
		t.Errorf("kubeconfig:\n%s", before)
	}

	if r := w.Start("up", "--version", "v1.34", "--nodes", "2", "--cni", "wetdock").Exits(0); strings.Contains(r.String(), "Warning") {
		t.Errorf("flags that agree with the cluster need no warning:\n%s", r)
	}
	w.Start("up", "--nodes", "5", "--version", "1.33", "--cni", "none").
		Exits(0, "wetdock cluster scale dev --nodes 5", "keeps Kubernetes 1.34.3", "keeps --cni wetdock")
	w.WantWrites()
	if string(clitest.Must(os.ReadFile(w.Kubeconfig))) != before {
		t.Error("the kubeconfig changed")
	}
}

func TestUpWithoutRootNeedsARunningService(t *testing.T) {
	w := clitest.New(t)
	w.Root = false
	w.Succeed("default/dev", "up")
	w.Close()
	w.Start("up", "--nodes", "1").Exits(clierr.ExitFailed, "does not answer", "needs root", " up --nodes 1")
	if len(w.Host.Calls) > 0 {
		t.Errorf("the host was asked for %v", w.Host.Calls)
	}
}

func TestUpAppliesAFile(t *testing.T) {
	w := clitest.New(t)
	const secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata: {password: YQ==}\n"
	first := w.File(clusterHead + "spec: {version: 1.34, nodes: 1, nodeLabels: {a: b}}\n" + secret)
	w.Succeed("default/dev", "up", "-f", first)
	w.WantWrites("PATCH secrets/default/login", "PATCH clusters/default/dev")
	w.Start("up", "-f", first).Exits(0)
	w.WantWrites()

	second := clusterHead + "spec: {nodes: 1, nodeLabels: {c: d}}\n" + secret + "stringData: {password: b}\n"
	w.Check = []userapi.CheckEvent{{Error: "spec.featureGates: unknown"}}
	w.Start("up", "-f", w.File(second)).Exits(clierr.ExitFailed, "spec.featureGates")
	w.WantWrites()

	w.Check = []userapi.CheckEvent{{Version: "1.34.3"}}
	w.Stdin = strings.NewReader(second)
	w.Succeed("default/dev", "up", "-f", "-", "--nodes", "3")
	spec := clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev").Spec
	if spec.Version != "1.34" || spec.Nodes != 3 || len(spec.NodeLabels) != 1 || spec.NodeLabels["c"] != "d" {
		t.Errorf("spec = %+v", spec)
	}
	if s := clitest.Stored[corev1.Secret](w.FakeService, "secrets/default/login"); string(s.Data["password"]) != "b" {
		t.Errorf("secret = %q", s.Data)
	}
	w.Succeed("default/dev", "up", "-f", w.File(clusterHead)).Prints("3 nodes")
	w.Succeed("default/dev", "up", "-f", w.File(clusterHead+"spec: {nodes: 0}")).Prints("0 nodes")
}

func TestARefusedFileTakesNoFieldOver(t *testing.T) {
	w := clitest.New(t)
	w.Succeed("default/dev", "up", "--channel", "stable")
	w.Check = []userapi.CheckEvent{{Error: "no such version"}}
	w.Start("up", "-f", w.File(clusterHead+"spec: {version: 1.99}")).Exits(clierr.ExitFailed, "no such version")
	w.Start("up", "-f", w.File(clusterHead)).Exits(0)
	if spec := clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev").Spec; spec.Channel != "stable" || spec.Nodes != 2 {
		t.Errorf("spec = %+v", spec)
	}
}

func TestTwoUpsAtOnceBothSucceed(t *testing.T) {
	for name, args := range map[string][]string{"flags": {"up"}, "a file": {"up", "-f", "-"}} {
		t.Run(name, func(t *testing.T) {
			w := clitest.New(t)
			w.Stdin = strings.NewReader(clusterHead + "spec: {nodes: 2}")
			// A concurrent up creates the cluster while the service checks this command's spec.
			w.Endpoint.HandleFunc("POST /v1/projects/default/check", func(out http.ResponseWriter, _ *http.Request) {
				w.AddCluster("dev")
				_ = json.NewEncoder(out).Encode(w.Check[0])
			})
			w.Start(args...).Exits(0, "Creating cluster dev", "Checking cluster dev").Prints("Cluster dev is ready")
		})
	}
}

func TestUpRefusesBadInputBeforeItStartsTheService(t *testing.T) {
	w := clitest.New(t)
	w.Start("up", "-f", w.File(clusterHead+"spec: {nods: 1}")).Exits(clierr.ExitFailed, ":4: spec.nods: unknown field; did you mean nodes?")
	w.Start("up", "-f", w.File(clusterHead+"spec: {version: 1.3}")).Exits(clierr.ExitFailed, "spec.version: unknown Kubernetes version")
	w.Start("up", "-f", "/no/such.yaml").Exits(clierr.ExitFailed, "no such file")
	inShop := w.File(strings.Replace(clusterHead, "name: dev", "name: dev, namespace: shop", 1))
	w.Start("up", "-f", inShop, "--project", "other").Exits(clierr.ExitUsage, "puts the cluster in shop")
	w.Write(w.Kubeconfig, "not a kubeconfig")
	w.Start("up").Exits(clierr.ExitFailed, "not a valid kubeconfig")
	if len(w.Host.Calls) > 0 {
		t.Errorf("the host was asked for %v", w.Host.Calls)
	}
}
