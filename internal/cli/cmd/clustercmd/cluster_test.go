//go:build linux

package clustercmd_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestCreateShowsItsStepsAndOutlivesARestart(t *testing.T) {
	w := clitest.New(t)
	w.Check = []userapi.CheckEvent{{Progress: "downloading kubelet"}, {Warning: "an untested minor"}, {Version: "1.34.3"}}
	r := w.Start("cluster", "create", "dev", "--nodes", "3", "--cni", "None", "--version", "1.34")
	r.AwaitStderr("waiting for the service")
	w.Advance("default/dev", append(clitest.DoneSteps(2), condition.Pending(v1.ConditionNodesReady, "Waiting", "1 of 3 are Ready"))...)
	r.AwaitStderr("✓ control plane")
	r.AwaitStderr("… nodes: 1 of 3 are Ready")

	w.Locked(func() { w.Down = true })
	w.CloseClientConnections()
	r.AwaitStderr("trying again")
	w.Advance("default/dev", clitest.DoneSteps(5)...)
	w.Locked(func() { w.Down = false })
	r.Exits(0, "downloading kubelet", "Warning: an untested minor", "✓ DNS").Prints("Cluster dev is ready: Kubernetes 1.34.3, 3 nodes.")

	if n := strings.Count(r.Stderr.String(), "✓"); n != 5 {
		t.Errorf("%d steps shown, want each once:\n%s", n, r)
	}
	if spec := clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev").Spec; spec.Nodes != 3 || spec.Network.CNI != v1.CNINone ||
		spec.Version != "1.34" {
		t.Errorf("spec = %+v", spec)
	}
	w.Succeed("shop/dev", "cluster", "create", "dev", "--project", "shop").Prints("Nothing can run yet", "use-context wetdock-shop-dev")
	if config := w.Contexts(); config.CurrentContext != "wetdock-dev" || len(config.Contexts) != 2 {
		t.Errorf("only the first context should be current: %+v", config)
	}
}

func TestARefusedCreateMakesNothing(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("taken")
	w.Start("cluster", "create", "taken").Exits(clierr.ExitFailed, "already exists")

	w.Check = []userapi.CheckEvent{{Error: "too little disk"}}
	w.Start("cluster", "create", "dev").Exits(clierr.ExitFailed, "too little disk")
	w.Check = []userapi.CheckEvent{{Progress: "downloading"}}
	w.Start("cluster", "create", "dev").Exits(clierr.ExitFailed, "broke off")

	w.Locked(func() {
		w.Refusal = apierrors.NewInvalid(clitest.KindOf("clusters").GroupKind(), "dev",
			field.ErrorList{field.Forbidden(field.NewPath("spec", "nodes"), "over quota")})
	})
	w.Start("cluster", "create", "dev").Exits(clierr.ExitFailed, "cluster dev is refused:\n  spec.nodes: Forbidden: over quota")

	w.Write(w.Kubeconfig, "contexts: {")
	w.Start("cluster", "create", "dev").Exits(clierr.ExitFailed, "not a valid kubeconfig")
	w.WantWrites()
}

func TestAWaitThatEndsLeavesTheCluster(t *testing.T) {
	w := clitest.New(t)
	w.Start("cluster", "create", "slow", "--timeout", "50ms").Exits(clierr.ExitTimeout, "timed out after 50ms", "cluster status slow")

	r := w.Start("cluster", "create", "stopped")
	r.AwaitStderr("waiting for the service")
	r.Interrupt()
	r.Exits(clierr.ExitInterrupted, "The work continues")

	r = w.Start("cluster", "create", "stalled")
	r.AwaitStderr("waiting for the service")
	w.Advance("default/stalled", append(clitest.DoneSteps(2), condition.Stalled(v1.ConditionNodesReady, "NoMount", "/src is missing"))...)
	r.Exits(clierr.ExitFailed, "is stalled: /src is missing")
	if w.Contexts().Contexts["wetdock-stalled"] == nil {
		t.Error("a cluster whose control plane serves should get its context")
	}

	r = w.Start("cluster", "create", "gone")
	r.AwaitStderr("waiting for the service")
	w.Drop("clusters/default/gone")
	r.Exits(clierr.ExitFailed, "was deleted")

	w.Start("cluster", "create", "later", "--no-wait", "-o", "json").Exits(0).Prints(`"kind": "Cluster"`)
	w.WantWrites("POST clusters/default/slow", "POST clusters/default/stopped", "POST clusters/default/stalled",
		"POST clusters/default/gone", "POST clusters/default/later")
}

func TestScaleIgnoresTheStatusOfTheOldSpec(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Succeed("default/dev", "cluster", "scale", "dev", "--nodes", "0").Prints("0 nodes")
	w.Advance("default/dev", condition.Stalled(v1.ConditionAccepted, "Refused", "an old refusal"))
	w.Succeed("default/dev", "cluster", "scale", "dev", "--nodes", "1").Prints("1 node.")
	w.WantWrites("PATCH clusters/default/dev", "PATCH clusters/default/dev")
	w.Start("cluster", "scale", "dev", "--nodes", "1").Exits(0)
	w.WantWrites()
}

func TestAScaleThatAnotherOverridesFails(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	first := w.Start("cluster", "scale", "dev", "--nodes", "3")
	first.AwaitStderr("waiting for the service")
	w.Succeed("default/dev", "cluster", "scale", "dev", "--nodes", "1").Prints("1 node.")
	first.Exits(clierr.ExitFailed, "overrode this one: spec.nodes is now 1, not 3").PrintsOnly("")

	first = w.Start("cluster", "scale", "dev", "--nodes", "4")
	first.AwaitStderr("waiting for the service")
	w.Succeed("default/dev", "cluster", "restrict", "dev", "--from", "192.0.2.0/24")
	first.Exits(0).Prints("4 nodes")

	first = w.Start("cluster", "scale", "dev", "--nodes", "5")
	first.AwaitStderr("waiting for the service")
	stopped := clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev")
	stopped.Spec.Stopped = true
	stopped.Status.Stopped = true
	w.Put("clusters", stopped)
	w.Advance("default/dev", condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonStopped, ""))
	first.Exits(clierr.ExitFailed, "was stopped before it was ready")
}

func TestAnEncryptThatAnotherOverridesFails(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Succeed("default/dev", "cluster", "encrypt", "dev", "--off", "--yes")
	first := w.Start("cluster", "encrypt", "dev")
	first.AwaitStderr("waiting for the service")
	w.Succeed("default/dev", "cluster", "encrypt", "dev", "--off", "--yes")
	first.Exits(clierr.ExitFailed, "overrode this one: spec.network.allowUnencryptedPaths is now true").PrintsOnly("")
}

func TestScaleConsentsToWhatAnEarlierChangeWaitsFor(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Advance("default/dev",
		append(clitest.DoneSteps(2), condition.Stalled(v1.ConditionNodesReady, v1.ReasonHoldsVolumes, "dev-3 holds shop/db"))...)
	w.Check = []userapi.CheckEvent{{Version: "1.34.3", Loss: "deletes shop/db", Volumes: []string{"pvc-1"}}}
	consent := func() []string {
		return clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev").GivenUpVolumes()
	}
	w.Start("up", "--yes").Exits(clierr.ExitFailed, "dev-3 holds shop/db")
	w.Start("cluster", "scale", "dev", "--nodes", "2").Exits(clierr.ExitUsage, "this deletes shop/db; add --yes")
	w.WantWrites()

	r := w.Start("cluster", "scale", "dev", "--nodes", "2", "--yes")
	r.AwaitStderr("… nodes: dev-3 holds shop/db")
	w.Advance("default/dev", clitest.DoneSteps(5)...)
	r.Exits(0)
	if !slices.Equal(consent(), []string{"pvc-1"}) {
		t.Errorf("the consent is for %q", consent())
	}
}

func TestDeleteWaitsForTheObjectAndRemovesOnlyItsContext(t *testing.T) {
	w := clitest.New(t)
	w.Succeed("default/a", "up", "a")
	w.Succeed("default/aa", "up", "aa")
	w.Start("cluster", "delete", "b", "--yes").Exits(clierr.ExitFailed, `no cluster "b"`, "it has a, aa")
	w.Stdin = strings.NewReader("y\n") // Piped input does not count as confirmation.
	w.Start("cluster", "delete", "a").Exits(clierr.ExitUsage, "add --yes")
	w.WantWrites("POST clusters/default/a", "POST clusters/default/aa")

	r := w.Start("cluster", "delete", "a", "--yes", "--force")
	r.AwaitStderr("removing its nodes")
	r.PrintsOnly("")
	w.Start("up", "a").Exits(clierr.ExitFailed, "is being deleted")
	w.Drop("clusters/default/a")
	r.Exits(0).Prints("Cluster a is deleted")
	if config := w.Contexts(); len(config.Contexts) != 1 || len(config.AuthInfos) != 1 || config.CurrentContext != "wetdock-aa" {
		t.Errorf("kubeconfig = %+v", config)
	}
}

func TestScalingAwayVolumesNeedsAYes(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Check = []userapi.CheckEvent{{Version: "1.34.3", Loss: "deletes shop/db"}}
	w.Start("cluster", "scale", "dev", "--nodes", "1").Exits(clierr.ExitUsage, "this deletes shop/db; add --yes")
	w.WantWrites()
	w.Succeed("default/dev", "cluster", "scale", "dev", "--nodes", "1", "--yes")
}

func TestProtection(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Start("cluster", "protect", "dev").Exits(0).Prints("is protected")
	w.Start("cluster", "delete", "dev", "--yes", "--force").Exits(clierr.ExitFailed, "cluster protect dev --off")
	w.WantWrites("PATCH clusters/default/dev")
	w.Start("cluster", "protect", "dev", "--off").Exits(0)
	if clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev").Spec.DeletionProtection {
		t.Error("it is still protected")
	}
}

func TestListAndStatus(t *testing.T) {
	w := clitest.New(t)
	w.Start("cluster", "list").Exits(0, "has no clusters").PrintsOnly("")
	w.Start("cluster", "list", "-o", "json").Exits(0).Prints(`{ "items": [] }`)
	w.AddCluster("dev")
	w.AddCluster("sick")
	w.Put("machines", clitest.JoinedMachine("n1"))
	w.Advance("default/sick",
		append(clitest.DoneSteps(1), condition.Pending(v1.ConditionControlPlaneReady, "Crashed", "etcd:\x1b]0;x\a\nno space"))...)

	w.Start("cluster", "list").Exits(0).Prints("dev Ready 1.34.3 2/2", "sick NotReady", "etcd:]0;x no space")
	w.Start("cluster", "status", "sick").Exits(0).Prints("Status: NotReady: etcd:]0;x no space", "accepted yes", "control plane no")
	w.Start("cluster", "status", "DEV").Exits(0).Prints("Nodes: 2 of 2 ready", "n1 Joined")
	w.Start("cluster", "kubeconfig", "dev").Exits(0).Prints("current-context: wetdock-dev")

	var list v1.ClusterList
	out := w.Start("cluster", "list", "-o", "json").Exits(0).Stdout.String()
	if err := json.Unmarshal([]byte(out), &list); err != nil || len(list.Items) != 2 || list.Items[0].APIVersion != "wetdock.io/v1" {
		t.Errorf("%v in:\n%s", err, out)
	}
	if _, err := os.Stat(w.Kubeconfig); err == nil {
		t.Error("a command that only reports wrote a kubeconfig")
	}
}

func TestLogsAndMetrics(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	echo := func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("component") == "nope" {
			http.Error(out, `{"message": "no such component; choose etcd"}`, http.StatusNotFound)
			return
		}
		fmt.Fprintln(out, r.URL.RawQuery)
	}
	w.Endpoint.HandleFunc(userapi.RouteLogs, echo)
	w.Endpoint.HandleFunc(userapi.RouteMetrics, echo)
	w.Start("cluster", "logs", "dev").Exits(0).PrintsOnly("\n")
	w.Start("cluster", "logs", "dev", "A&b", "--node", "n1", "-f", "--lines", "5").Exits(0).
		PrintsOnly("component=a%26b&follow=true&lines=5&node=n1\n")
	w.Start("cluster", "logs", "dev", "nope").Exits(clierr.ExitFailed, "wetdock: no such component; choose etcd")
	w.Start("cluster", "metrics", "dev", "n1").Exits(0).PrintsOnly("node=n1\n")
}

func TestAFailingManagementAPIIsBlamedOnAFullDisk(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	w.Endpoint.HandleFunc(userapi.RouteReady, func(out http.ResponseWriter, _ *http.Request) {
		rpc.Fail(out, &rpc.Error{Status: http.StatusServiceUnavailable, Message: userapi.DiskFull})
	})
	w.Locked(func() { w.Refusal = apierrors.NewInternalError(errors.New("etcdserver: request timed out")) })
	w.Start("cluster", "delete", "dev", "--yes").Exits(clierr.ExitFailed, "the disk that holds the service's home is full")
}
