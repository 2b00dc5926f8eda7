//go:build linux

package cli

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
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func TestCreateShowsItsStepsAndOutlivesARestart(t *testing.T) {
	w := newWorld(t)
	w.check = []userapi.CheckEvent{{Progress: "downloading kubelet"}, {Warning: "an untested minor"}, {Version: "1.34.3"}}
	r := w.start("cluster", "create", "dev", "--nodes", "3", "--cni", "None", "--version", "1.34")
	r.sees("waiting for the service")
	w.advance("default/dev", append(done(2), condition.Pending(v1.ConditionNodesReady, "Waiting", "1 of 3 are Ready"))...)
	r.sees("✓ control plane")
	r.sees("… nodes: 1 of 3 are Ready")

	w.locked(func() { w.down = true })
	w.CloseClientConnections()
	r.sees("trying again")
	w.advance("default/dev", done(5)...)
	w.locked(func() { w.down = false })
	r.exits(0, "downloading kubelet", "Warning: an untested minor", "✓ DNS").prints("Cluster dev is ready: Kubernetes 1.34.3, 3 nodes.")

	if n := strings.Count(r.stderr.String(), "✓"); n != 5 {
		t.Errorf("%d steps shown, want each once:\n%s", n, r)
	}
	if spec := stored[v1.Cluster](w.fakeService, "clusters/default/dev").Spec; spec.Nodes != 3 || spec.Network.CNI != v1.CNINone || spec.Version != "1.34" {
		t.Errorf("spec = %+v", spec)
	}
	w.succeed("shop/dev", "cluster", "create", "dev", "--project", "shop").prints("Nothing can run yet", "use-context wetdock-shop-dev")
	if config := w.contexts(); config.CurrentContext != "wetdock-dev" || len(config.Contexts) != 2 {
		t.Errorf("only the first context should be current: %+v", config)
	}
}

func TestARefusedCreateMakesNothing(t *testing.T) {
	w := newWorld(t)
	w.addCluster("taken")
	w.start("cluster", "create", "taken").exits(exitFailed, "already exists")

	w.check = []userapi.CheckEvent{{Error: "too little disk"}}
	w.start("cluster", "create", "dev").exits(exitFailed, "too little disk")
	w.check = []userapi.CheckEvent{{Progress: "downloading"}}
	w.start("cluster", "create", "dev").exits(exitFailed, "broke off")

	w.locked(func() {
		w.refusal = apierrors.NewInvalid(kindOf("clusters").GroupKind(), "dev", field.ErrorList{field.Forbidden(field.NewPath("spec", "nodes"), "over quota")})
	})
	w.start("cluster", "create", "dev").exits(exitFailed, "cluster dev is refused:\n  spec.nodes: Forbidden: over quota")

	w.write(w.kubeconfig, "contexts: {")
	w.start("cluster", "create", "dev").exits(exitFailed, "not a valid kubeconfig")
	w.wantWrites()
}

func TestAWaitThatEndsLeavesTheCluster(t *testing.T) {
	w := newWorld(t)
	w.start("cluster", "create", "slow", "--timeout", "50ms").exits(exitTimeout, "timed out after 50ms", "cluster status slow")

	r := w.start("cluster", "create", "stopped")
	r.sees("waiting for the service")
	r.interrupt()
	r.exits(exitInterrupted, "The work goes on")

	r = w.start("cluster", "create", "stalled")
	r.sees("waiting for the service")
	w.advance("default/stalled", append(done(2), condition.Stalled(v1.ConditionNodesReady, "NoMount", "/src is missing"))...)
	r.exits(exitFailed, "is stalled: /src is missing")
	if w.contexts().Contexts["wetdock-stalled"] == nil {
		t.Error("a cluster whose control plane serves should get its context")
	}

	r = w.start("cluster", "create", "gone")
	r.sees("waiting for the service")
	w.drop("clusters/default/gone")
	r.exits(exitFailed, "was deleted")

	w.start("cluster", "create", "later", "--no-wait", "-o", "json").exits(0).prints(`"kind": "Cluster"`)
	w.wantWrites("POST clusters/default/slow", "POST clusters/default/stopped", "POST clusters/default/stalled",
		"POST clusters/default/gone", "POST clusters/default/later")
}

func TestScaleIgnoresTheStatusOfTheOldSpec(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.succeed("default/dev", "cluster", "scale", "dev", "--nodes", "0").prints("0 nodes")
	w.advance("default/dev", condition.Stalled(v1.ConditionAccepted, "Refused", "an old refusal"))
	w.succeed("default/dev", "cluster", "scale", "dev", "--nodes", "1").prints("1 node.")
	w.wantWrites("PATCH clusters/default/dev", "PATCH clusters/default/dev")
	w.start("cluster", "scale", "dev", "--nodes", "1").exits(0)
	w.wantWrites()
}

func TestAScaleThatAnotherOverridesFails(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	first := w.start("cluster", "scale", "dev", "--nodes", "3")
	first.sees("waiting for the service")
	w.succeed("default/dev", "cluster", "scale", "dev", "--nodes", "1").prints("1 node.")
	first.exits(exitFailed, "overrode this one: spec.nodes is now 1, not 3").printsOnly("")

	first = w.start("cluster", "scale", "dev", "--nodes", "4")
	first.sees("waiting for the service")
	w.succeed("default/dev", "cluster", "restrict", "dev", "--from", "192.0.2.0/24")
	first.exits(0).prints("4 nodes")

	first = w.start("cluster", "scale", "dev", "--nodes", "5")
	first.sees("waiting for the service")
	stopped := stored[v1.Cluster](w.fakeService, "clusters/default/dev")
	stopped.Spec.Stopped, stopped.Status.Stopped = true, true
	w.put("clusters", stopped)
	w.advance("default/dev", condition.Pending(v1.ConditionControlPlaneReady, v1.ReasonStopped, ""))
	first.exits(exitFailed, "was stopped before it was ready")
}

func TestAnEncryptThatAnotherOverridesFails(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.succeed("default/dev", "cluster", "encrypt", "dev", "--off", "--yes")
	first := w.start("cluster", "encrypt", "dev")
	first.sees("waiting for the service")
	w.succeed("default/dev", "cluster", "encrypt", "dev", "--off", "--yes")
	first.exits(exitFailed, "overrode this one: spec.network.allowUnencryptedPaths is now true").printsOnly("")
}

func TestScaleConsentsToWhatAnEarlierChangeWaitsFor(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.advance("default/dev", append(done(2), condition.Stalled(v1.ConditionNodesReady, v1.ReasonHoldsVolumes, "dev-3 holds shop/db"))...)
	w.check = []userapi.CheckEvent{{Version: "1.34.3", Loss: "deletes shop/db", Volumes: []string{"pvc-1"}}}
	consent := func() []string { return stored[v1.Cluster](w.fakeService, "clusters/default/dev").GivenUpVolumes() }
	w.start("up", "--yes").exits(exitFailed, "dev-3 holds shop/db")
	w.start("cluster", "scale", "dev", "--nodes", "2").exits(exitUsage, "this deletes shop/db; add --yes")
	w.wantWrites()

	r := w.start("cluster", "scale", "dev", "--nodes", "2", "--yes")
	r.sees("… nodes: dev-3 holds shop/db")
	w.advance("default/dev", done(5)...)
	if r.exits(0); !slices.Equal(consent(), []string{"pvc-1"}) {
		t.Errorf("the consent is for %q", consent())
	}
}

func TestDeleteWaitsForTheRecordAndRemovesOnlyItsContext(t *testing.T) {
	w := newWorld(t)
	w.succeed("default/a", "up", "a")
	w.succeed("default/aa", "up", "aa")
	w.start("cluster", "delete", "b", "--yes").exits(exitFailed, `no cluster "b"`, "it has a, aa")
	w.stdin = strings.NewReader("y\n") // A pipe is no person.
	w.start("cluster", "delete", "a").exits(exitUsage, "add --yes")
	w.wantWrites("POST clusters/default/a", "POST clusters/default/aa")

	r := w.start("cluster", "delete", "a", "--yes", "--force")
	r.sees("removing its nodes")
	r.printsOnly("")
	w.start("up", "a").exits(exitFailed, "is being deleted")
	w.drop("clusters/default/a")
	r.exits(0).prints("Cluster a is deleted")
	if config := w.contexts(); len(config.Contexts) != 1 || len(config.AuthInfos) != 1 || config.CurrentContext != "wetdock-aa" {
		t.Errorf("kubeconfig = %+v", config)
	}
}

func TestScalingAwayVolumesNeedsAYes(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.check = []userapi.CheckEvent{{Version: "1.34.3", Loss: "deletes shop/db"}}
	w.start("cluster", "scale", "dev", "--nodes", "1").exits(exitUsage, "this deletes shop/db; add --yes")
	w.wantWrites()
	w.succeed("default/dev", "cluster", "scale", "dev", "--nodes", "1", "--yes")
}

func TestProtection(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.start("cluster", "protect", "dev").exits(0).prints("is protected")
	w.start("cluster", "delete", "dev", "--yes", "--force").exits(exitFailed, "cluster protect dev --off")
	w.wantWrites("PATCH clusters/default/dev")
	w.start("cluster", "protect", "dev", "--off").exits(0)
	if stored[v1.Cluster](w.fakeService, "clusters/default/dev").Spec.DeletionProtection {
		t.Error("it is still protected")
	}
}

func TestListAndStatus(t *testing.T) {
	w := newWorld(t)
	w.start("cluster", "list").exits(0, "has no clusters").printsOnly("")
	w.start("cluster", "list", "-o", "json").exits(0).prints(`{ "items": [] }`)
	w.addCluster("dev")
	w.addCluster("sick")
	w.put("machines", machine("n1"))
	w.advance("default/sick", append(done(1), condition.Pending(v1.ConditionControlPlaneReady, "Crashed", "etcd:\x1b]0;x\a\nno space"))...)

	w.start("cluster", "list").exits(0).prints("dev Ready 1.34.3 2/2", "sick NotReady", "etcd:]0;x no space")
	w.start("cluster", "status", "sick").exits(0).prints("Status: NotReady: etcd:]0;x no space", "accepted yes", "control plane no")
	w.start("cluster", "status", "DEV").exits(0).prints("Nodes: 2 of 2 ready", "n1 Joined")
	w.start("cluster", "kubeconfig", "dev").exits(0).prints("current-context: wetdock-dev")

	var list v1.ClusterList
	out := w.start("cluster", "list", "-o", "json").exits(0).stdout.String()
	if err := json.Unmarshal([]byte(out), &list); err != nil || len(list.Items) != 2 || list.Items[0].APIVersion != "wetdock.io/v1" {
		t.Errorf("%v in:\n%s", err, out)
	}
	if _, err := os.Stat(w.kubeconfig); err == nil {
		t.Error("a command that only reports wrote a kubeconfig")
	}
}

func TestLogsAndMetrics(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	echo := func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("component") == "nope" {
			http.Error(out, `{"message": "no such component; choose etcd"}`, http.StatusNotFound)
			return
		}
		fmt.Fprintln(out, r.URL.RawQuery)
	}
	w.endpoint.HandleFunc(userapi.RouteLogs, echo)
	w.endpoint.HandleFunc(userapi.RouteMetrics, echo)
	w.start("cluster", "logs", "dev").exits(0).printsOnly("\n")
	w.start("cluster", "logs", "dev", "A&b", "--node", "n1", "-f", "--lines", "5").exits(0).printsOnly("component=a%26b&follow=true&lines=5&node=n1\n")
	w.start("cluster", "logs", "dev", "nope").exits(exitFailed, "wetdock: no such component; choose etcd")
	w.start("cluster", "metrics", "dev", "n1").exits(0).printsOnly("node=n1\n")
}

func TestAFailingManagementAPIIsBlamedOnAFullDisk(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	w.endpoint.HandleFunc(userapi.RouteReady, func(out http.ResponseWriter, _ *http.Request) {
		rpc.Fail(out, &rpc.Error{Status: http.StatusServiceUnavailable, Message: userapi.DiskFull})
	})
	w.locked(func() { w.refusal = apierrors.NewInternalError(errors.New("etcdserver: request timed out")) })
	w.start("cluster", "delete", "dev", "--yes").exits(exitFailed, "the disk that holds the service's home is full")
}
