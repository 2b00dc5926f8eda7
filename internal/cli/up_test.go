//go:build linux

package cli

import (
	"encoding/json"
	"net/http"
	"os"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const clusterHead = "apiVersion: wetdock.io/v1\nkind: Cluster\nmetadata: {name: dev}\n"

func TestUpThenUpAgain(t *testing.T) {
	w := newWorld(t)
	t.Setenv("PATH", t.TempDir())
	_ = os.Remove(w.home.ClientConfig())
	w.write(w.kubeconfig, "# mine\napiVersion: v1\nkind: Config\ncurrent-context: work\n")
	w.succeed("default/dev", "up", "--listen", ":9").exits(0, "✓ service").prints("2 nodes", "Try next: wetdock kubectl get nodes")
	w.wantWrites("POST clusters/default/dev")
	if o := w.host.calls[0].(UpOptions); o.Home != w.home || o.System || o.Nodes != 2 || o.Listen != ":9" {
		t.Errorf("options = %+v", o)
	}
	before := string(must(os.ReadFile(w.kubeconfig)))
	if !strings.HasPrefix(before, "# mine\n") || w.contexts().CurrentContext != "wetdock-dev" {
		t.Errorf("kubeconfig:\n%s", before)
	}

	if r := w.start("up", "--version", "v1.34", "--nodes", "2", "--cni", "wetdock").exits(0); strings.Contains(r.String(), "Warning") {
		t.Errorf("flags that agree with the cluster need no warning:\n%s", r)
	}
	w.start("up", "--nodes", "5", "--version", "1.33", "--cni", "none").
		exits(0, "wetdock cluster scale dev --nodes 5", "keeps Kubernetes 1.34.3", "keeps --cni wetdock")
	if w.wantWrites(); string(must(os.ReadFile(w.kubeconfig))) != before {
		t.Error("the kubeconfig changed")
	}
}

func TestUpWithoutRootNeedsARunningService(t *testing.T) {
	w := newWorld(t)
	w.root = false
	w.succeed("default/dev", "up")
	w.Close()
	w.start("up", "--nodes", "1").exits(exitFailed, "does not answer", "needs root", " up --nodes 1")
	if len(w.host.calls) > 0 {
		t.Errorf("the host was asked for %v", w.host.calls)
	}
}

func TestUpAppliesAFile(t *testing.T) {
	w := newWorld(t)
	const secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\ndata: {password: YQ==}\n"
	first := w.file(clusterHead + "spec: {version: 1.34, nodes: 1, nodeLabels: {a: b}}\n" + secret)
	w.succeed("default/dev", "up", "-f", first)
	w.wantWrites("PATCH secrets/default/login", "PATCH clusters/default/dev")
	w.start("up", "-f", first).exits(0)
	w.wantWrites()

	second := clusterHead + "spec: {nodes: 1, nodeLabels: {c: d}}\n" + secret + "stringData: {password: b}\n"
	w.check = []userapi.CheckEvent{{Error: "spec.featureGates: unknown"}}
	w.start("up", "-f", w.file(second)).exits(exitFailed, "spec.featureGates")
	w.wantWrites()

	w.check, w.stdin = []userapi.CheckEvent{{Version: "1.34.3"}}, strings.NewReader(second)
	w.succeed("default/dev", "up", "-f", "-", "--nodes", "3")
	spec := stored[v1.Cluster](w.fakeService, "clusters/default/dev").Spec
	if spec.Version != "1.34" || spec.Nodes != 3 || len(spec.NodeLabels) != 1 || spec.NodeLabels["c"] != "d" {
		t.Errorf("spec = %+v", spec)
	}
	if s := stored[corev1.Secret](w.fakeService, "secrets/default/login"); string(s.Data["password"]) != "b" {
		t.Errorf("secret = %q", s.Data)
	}
	w.succeed("default/dev", "up", "-f", w.file(clusterHead)).prints("3 nodes")
	w.succeed("default/dev", "up", "-f", w.file(clusterHead+"spec: {nodes: 0}")).prints("0 nodes")
}

func TestARefusedFileTakesNoFieldOver(t *testing.T) {
	w := newWorld(t)
	w.succeed("default/dev", "up", "--channel", "stable")
	w.check = []userapi.CheckEvent{{Error: "no such version"}}
	w.start("up", "-f", w.file(clusterHead+"spec: {version: 1.99}")).exits(exitFailed, "no such version")
	w.start("up", "-f", w.file(clusterHead)).exits(0)
	if spec := stored[v1.Cluster](w.fakeService, "clusters/default/dev").Spec; spec.Channel != "stable" || spec.Nodes != 2 {
		t.Errorf("spec = %+v", spec)
	}
}

func TestTwoUpsAtOnceBothSucceed(t *testing.T) {
	for name, args := range map[string][]string{"flags": {"up"}, "a file": {"up", "-f", "-"}} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.stdin = strings.NewReader(clusterHead + "spec: {nodes: 2}")
			// The other one wins while the service checks this one's spec.
			w.endpoint.HandleFunc("POST /v1/projects/default/check", func(out http.ResponseWriter, _ *http.Request) {
				w.addCluster("dev")
				_ = json.NewEncoder(out).Encode(w.check[0])
			})
			w.start(args...).exits(0, "Creating cluster dev", "Checking cluster dev").prints("Cluster dev is ready")
		})
	}
}

func TestUpRefusesBadInputBeforeItStartsTheService(t *testing.T) {
	w := newWorld(t)
	w.start("up", "-f", w.file(clusterHead+"spec: {nods: 1}")).exits(exitFailed, ":4: spec.nods: unknown field; did you mean nodes?")
	w.start("up", "-f", w.file(clusterHead+"spec: {version: 1.3}")).exits(exitFailed, "spec.version: unknown Kubernetes version")
	w.start("up", "-f", "/no/such.yaml").exits(exitFailed, "no such file")
	inShop := w.file(strings.Replace(clusterHead, "name: dev", "name: dev, namespace: shop", 1))
	w.start("up", "-f", inShop, "--project", "other").exits(exitUsage, "puts the cluster in shop")
	w.write(w.kubeconfig, "not a kubeconfig")
	w.start("up").exits(exitFailed, "not a valid kubeconfig")
	if len(w.host.calls) > 0 {
		t.Errorf("the host was asked for %v", w.host.calls)
	}
}

func TestPurgeRemovesOnlyThisServicesContextsWhileItIsDown(t *testing.T) {
	other := newWorld(t)
	other.succeed("default/theirs", "up", "theirs")
	w := newWorld(t)
	w.write(w.kubeconfig, string(must(os.ReadFile(other.kubeconfig))))
	w.succeed("default/dev", "up")
	w.Close()

	w.start("down").exits(0).prints("data is kept")
	if len(w.contexts().Contexts) != 2 {
		t.Error("down alone should keep the contexts")
	}
	w.start("down", "--purge", "--yes").exits(0, "Removed context wetdock-dev")
	if config := w.contexts(); len(config.Clusters) != 1 || config.Contexts["wetdock-theirs"] == nil || config.CurrentContext != "" {
		t.Errorf("kubeconfig = %+v", config)
	}
}

func TestAnotherServicesConfigurationIsKept(t *testing.T) {
	earlier, w := newWorld(t), newWorld(t)
	t.Setenv("WETDOCK_HOME", "")
	a := &App{report: newReporter(&buffer{})}
	a.user.Home = t.TempDir()
	path, old := client.UserConfig(a.user), must(client.ReadConfig(earlier.home.ClientConfig()))
	_ = a.user.Edit(path, func([]byte) ([]byte, error) { return old.Data, nil })
	if err := a.saveUserConfig(path, must(client.ReadConfig(w.home.ClientConfig()))); err != nil {
		t.Fatal(err)
	}
	if string(must(client.FindConfig(a.user)).Data) != string(w.config) || string(must(os.ReadFile(path+"."+old.Service()))) != string(old.Data) {
		t.Error("want the new configuration in place, and the old one beside it")
	}
}

func TestRespecAsksForNoChangeOfWhatTheServiceChose(t *testing.T) {
	old := &v1.Cluster{Status: v1.ClusterStatus{Version: "1.34.3", Network: v1.Ranges{PodRange: "10.244.0.0/16"}}}
	old.Spec.Network = v1.Network{CNI: v1.CNINone, ServiceRange: "10.1.0.0/16"}
	same := respec(old, v1.ClusterSpec{Version: "1.34", Network: v1.Network{PodRange: "10.244.0.0/16"}})
	if same.Version != "" || !reflect.DeepEqual(same.Network, old.Spec.Network) {
		t.Errorf("got %+v", same)
	}
	other := respec(old, v1.ClusterSpec{Version: "1.34.30", Network: v1.Network{PodRange: "10.2.0.0/16"}})
	if other.Version != "1.34.30" || other.Network.PodRange != "10.2.0.0/16" {
		t.Errorf("a real change must reach the API, which refuses it; got %+v", other)
	}
}
