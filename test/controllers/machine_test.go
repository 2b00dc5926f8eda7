package controllers

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/fake"
)

func TestALocalMachineBecomesANodeAndKeepsNoToken(t *testing.T) {
	taint := v1.Taint{Key: "team", Value: "shop", Effect: corev1.TaintEffectNoSchedule}
	c := readyCluster(t, v1.ClusterSpec{Nodes: 2, NodeLabels: map[string]string{"tier": "web"}, NodeTaints: []v1.Taint{taint}})

	machine, node := c.machine("dev-2"), c.node("dev-2")
	if node.Labels["tier"] != "web" || node.Spec.ProviderID != "wetdock://"+c.id+"/"+machine.Spec.ID ||
		node.Spec.PodCIDR != machine.Spec.PodRange || node.Spec.PodCIDR == c.node("dev-1").Spec.PodCIDR ||
		!slices.ContainsFunc(node.Spec.Taints, func(have corev1.Taint) bool { return have.Key == taint.Key }) {
		t.Errorf("the Node is %+v", node)
	}
	eventually(t, func() error {
		var tokens userapi.TokenList
		must(t, c.call(userapi.RouteListTokens, nil, &tokens, v1.DefaultProject, c.name))
		return expect(len(tokens.Items) == 0, "a token is left")
	})

	c.update(func(o *v1.Cluster) { o.Spec.NodeLabels = nil })
	c.awaitReady()
	if label, kept := c.node("dev-2").Labels["tier"]; kept {
		t.Errorf("the cluster is Ready while the Node still has the label %q", label)
	}
}

func TestAMachineThatNeverJoinsIsGivenUpUntilTheSpecChanges(t *testing.T) {
	e := newEnvironment(t, 1)
	e.driver.SetBroken(true)
	c := e.createCluster("dev", v1.ClusterSpec{Nodes: 1})
	c.awaitNotReady("has not enrolled yet")

	for attempt := range int32(3) {
		c.clock.Advance(61 * time.Second)
		eventually(t, func() error {
			attempts := c.machine("dev-1").Status.Attempts
			return expect(attempts != nil && attempts.Failed == attempt+1, "want %d failed attempts, have %+v", attempt+1, attempts)
		})
	}
	c.awaitStalled(fake.AgentWarning)

	e.driver.SetBroken(false)
	c.update(func(o *v1.Cluster) { o.Spec.NodeLabels = map[string]string{"try": "again"} })
	c.awaitReady()
}

func TestReadyFollowsAJoinedMachinesTunnel(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	agent := c.join("office")

	agent.Stop()
	c.awaitCondition(v1.ConditionTunnelReady, metav1.ConditionFalse, "office: not connected to the control plane")
	c.awaitNotReady("")
	if !slices.ContainsFunc(c.node("office").Status.Conditions, func(have corev1.NodeCondition) bool {
		return have.Type == v1.ConditionTunnelConnected && have.Status == corev1.ConditionFalse
	}) {
		t.Error("the Node does not show it")
	}

	agent.Start()
	c.awaitReady()
}

func TestAgentsLearnOfEachOther(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	first := c.join("first")
	awaitPeers := func(want int) {
		eventually(t, func() error {
			return expect(len(first.Config().Peers) == want, "its peers are %+v", first.Config().Peers)
		})
	}

	c.join("second")
	awaitPeers(1)
	must(t, c.api.Delete(t.Context(), c.machine("second")))
	awaitPeers(0)
}

func TestScalingDownWaitsForADisruptionBudget(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 2})
	pod, budget, machine := c.runPod("web-1", "web", "dev-2"), c.forbidEvictions("web"), c.machine("dev-2")

	c.update(func(o *v1.Cluster) { o.Spec.Nodes = 1 })
	c.awaitNotReady(budget.Name)
	if !c.node("dev-2").Spec.Unschedulable || !c.driver.Agent(machine.Spec.ID).Running() {
		t.Error("the node must be cordoned, and still run")
	}

	must(t, c.inside.Delete(t.Context(), budget))
	c.awaitReady()
	awaitDeleted(t, c.api, machine)
	awaitDeleted(t, c.inside, pod)
	awaitDeleted(t, c.inside, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "dev-2"}})
}

func TestAPodThatCameBeforeTheCordonIsEvictedThoughTheMachineWasDeletedEarlier(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	c.join("office")
	repair := c.plane.Requests.Fail("^PATCH /api/v1/nodes/office$", http.StatusServiceUnavailable)
	must(t, c.api.Delete(t.Context(), c.machine("office")))
	c.awaitNotReady(fake.InjectedFailure)

	time.Sleep(time.Second) // The API's timestamps are whole seconds.
	c.runPod("web-1", "web", "office")
	budget := c.forbidEvictions("web")
	repair()
	c.awaitNotReady(budget.Name)
}

func TestScalingDownMovesAWorkloadsPodsOneAtATime(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 3})
	setFinalizers := func(pod *corev1.Pod, list string) {
		must(t, c.inside.Patch(t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`))))
	}
	pods := []*corev1.Pod{c.runPod("web-2", "web", "dev-2"), c.runPod("web-3", "web", "dev-3")}
	for _, pod := range pods {
		setFinalizers(pod, `["example.com/slow"]`)
	}

	c.update(func(o *v1.Cluster) { o.Spec.Nodes = 1 })
	eventually(t, func() error {
		ready := func(node string) string {
			return condition.Of(c.machine(node).Status.Conditions, v1.ConditionReady).Message
		}
		both := ready("dev-2") + "\n" + ready("dev-3")
		return expect(strings.Contains(both, " to end") && strings.Contains(both, "waits until its evicted sibling"), "the machines say %s", both)
	})
	for _, pod := range pods {
		setFinalizers(pod, "null")
	}
	c.awaitReady()
}

func TestAScaleDownThatWasTakenBackErasesNothing(t *testing.T) {
	const volume = "pvc-00000000-0000-4000-8000-000000000000"
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	machine := c.machine("dev-1")
	must(t, os.MkdirAll(c.driver.Disk().Path(machine.Spec.ID, volume), 0o700))
	must(t, c.inside.Create(t.Context(), localVolume(volume, machine)))
	c.update(func(o *v1.Cluster) { o.Spec.Nodes = 0 })
	c.awaitStalled(string(v1.ReasonHoldsVolumes))

	// The Cluster's reconciler can neither expire the consent nor accept the new spec, so the pool acts first.
	repair := c.requests.Fail("^(PUT|PATCH) .*/clusters/dev", http.StatusServiceUnavailable)
	c.update(func(o *v1.Cluster) {
		o.Spec.Nodes, o.Annotations = 1, map[string]string{v1.GiveUpVolumesAnnotation: volume}
	})
	eventually(t, func() error {
		p := c.builtInPool()
		must(t, c.api.Get(t.Context(), client.ObjectKeyFromObject(p), p))
		return expect(condition.Of(p.Status.Conditions, v1.ConditionScaled).Reason != v1.ReasonHoldsVolumes, "the pool has not acted")
	})
	repair()
	c.awaitReady()
	if c.machine("dev-1").UID != machine.UID || !c.driver.Disk().Has(machine.Spec.ID, volume) {
		t.Error("the machine or its volume is gone")
	}
}

func TestAMachineWithAVolumeGoesOnlyWithConsent(t *testing.T) {
	const volume = "pvc-00000000-0000-4000-8000-000000000000"
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	machine := c.machine("dev-1")
	must(t, os.MkdirAll(c.driver.Disk().Path(machine.Spec.ID, volume), 0o700))
	must(t, c.inside.Create(t.Context(), localVolume(volume, machine)))

	c.update(func(o *v1.Cluster) { o.Spec.Nodes = 0 })
	c.awaitStalled(string(v1.ReasonHoldsVolumes))
	if c.machine("dev-1").DeletionTimestamp != nil || !c.driver.Disk().Has(machine.Spec.ID, volume) {
		t.Fatal("the machine or its volume went without consent")
	}

	c.update(func(o *v1.Cluster) { o.Annotations = map[string]string{v1.GiveUpVolumesAnnotation: volume} })
	awaitDeleted(t, c.api, machine)
	if c.driver.Disk().Has(machine.Spec.ID, volume) {
		t.Error("the volume is left")
	}
	eventually(t, func() error { return expect(len(c.get().GivenUpVolumes()) == 0, "the consent outlasts its use") })
}

// localVolume is a PersistentVolume of the default class, in use by a claim.
func localVolume(name string, on *v1.Machine) *corev1.PersistentVolume {
	return &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Labels: map[string]string{v1.ManagedByLabel: v1.Manager},
			Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": volume.Provisioner, v1.MachineAnnotation: on.Spec.ID},
		},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes:                   []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Capacity:                      corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
			ClaimRef:                      &corev1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: "data"},
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/" + name}},
		},
	}
}

func TestOnlyItsClustersDeletionOrdersAJoinedMachineToCleanItself(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	c.join("removed")
	c.join("member")
	removed := c.machine("removed")
	must(t, c.api.Delete(t.Context(), removed))
	awaitDeleted(t, c.api, removed)

	c.delete()
	c.awaitDeleted()
	var orders v1.RemovalList
	must(t, c.api.List(t.Context(), &orders))
	if len(orders.Items) != 1 || orders.Items[0].Spec.NodeName != "member" {
		t.Errorf("the orders are %+v", orders.Items)
	}
}
