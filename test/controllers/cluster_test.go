package controllers

import (
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/fake"
)

const writes = "^(POST|PUT|PATCH|DELETE) "

func TestAClusterWithoutNodesIsReadyOnceItsControlPlaneServes(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.33"})

	status := c.awaitCondition(v1.ConditionReady, metav1.ConditionTrue, "nothing can run until the cluster has a node").Status
	if status.Version != c.plane.Version() || !strings.HasPrefix(status.Version, "1.33.") {
		t.Errorf("the status says %s, and the control plane runs %s", status.Version, c.plane.Version())
	}
	must(t, c.tryKubeconfig(c.kubeconfigSecret()))
	if _, running := c.host.Router(c.id); running {
		t.Error("it has a router that nothing needs")
	}
}

func TestARefusedSpecLeavesTheClusterAsItWas(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})

	c.update(func(o *v1.Cluster) { o.Spec.Nodes, o.Spec.NodeLabels = 1, map[string]string{corev1.LabelHostname: "x"} })
	refused := c.awaitStalled("spec.nodeLabels")
	if refused.Status.Accepted.Nodes != 0 || !meta.IsStatusConditionTrue(refused.Status.Conditions, v1.ConditionControlPlaneReady) {
		t.Errorf("the refused spec had an effect: %+v", refused.Status)
	}

	c.update(func(o *v1.Cluster) { o.Spec.NodeLabels = nil })
	if nodes := c.awaitReady().Status.ReadyNodes; nodes != 1 {
		t.Errorf("%d nodes are ready", nodes)
	}
}

func TestAFailureOfTheManagementAPIDoesNotStallACluster(t *testing.T) {
	e := newEnvironment(t, 1)
	repair := e.requests.Fail("^GET .*/backups/nightly", http.StatusServiceUnavailable)
	c := e.createCluster("dev", v1.ClusterSpec{RestoreFrom: "nightly"})

	if o := c.awaitNotReady(fake.InjectedFailure); o.Status.Phase != v1.PhaseCreating {
		t.Errorf("it is %s", o.Status.Phase)
	}
	repair()
	c.awaitStalled("there is no backup")
}

func unsupportedClaim(node string) *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: named("shared"), Spec: corev1.PersistentVolumeClaimSpec{
		StorageClassName: new("local"), AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany},
		Resources: corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}
	claim.Annotations = map[string]string{
		"volume.kubernetes.io/storage-provisioner": volume.Provisioner, "volume.kubernetes.io/selected-node": node,
	}
	return claim
}

func TestASettledClusterCausesNoWrites(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	c.awaitAddress(c.expose("web", nil))
	must(t, c.inside.Create(t.Context(), unsupportedClaim("dev-1")))
	eventually(t, func() error {
		var events corev1.EventList
		must(t, c.inside.List(t.Context(), &events, client.MatchingFields{"reason": "ProvisioningFailed"}))
		return expect(len(events.Items) == 1, "the claim has no warning")
	})
	c.awaitHealthChecks(2)
	count := func() []string {
		return append(c.plane.Requests.Matching(writes), c.requests.Matching(writes+".*/(clusters|machines|loadbalancers|events)")...)
	}

	before := count()
	c.awaitHealthChecks(3)
	if diff := cmp.Diff(before, count()); diff != "" {
		t.Error(diff)
	}
}

func TestThePhaseSaysWhatIsHappening(t *testing.T) {
	e := newEnvironment(t, 1)
	e.driver.SetBroken(true)
	c := e.createCluster("dev", v1.ClusterSpec{Nodes: 1})
	expectPhase := func(o *v1.Cluster, want v1.Phase) {
		t.Helper()
		if o.Status.Phase != want {
			t.Fatalf("want the phase %s, have %s with %+v", want, o.Status.Phase, o.Status.Conditions)
		}
	}

	expectPhase(c.awaitNotReady("has not enrolled yet"), v1.PhaseCreating)
	e.driver.SetBroken(false)
	expectPhase(c.awaitReady(), v1.PhaseReady)
	repair := c.plane.Requests.Fail("^GET /readyz", http.StatusInternalServerError)
	expectPhase(c.awaitNotReady(""), v1.PhaseNotReady)
	repair()
	c.awaitReady()
	c.operate(v1.OperationStop, userapi.OperationRequest{})
	expectPhase(c.awaitNotReady(string(v1.ReasonStopped)), v1.PhaseStopped)
}

func TestReadyFollowsTheAPIServer(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})

	repair := c.plane.Requests.Fail("^GET /readyz", http.StatusInternalServerError)
	c.awaitNotReady("APIServerNotReady")
	repair()
	c.awaitReady()
}

func TestAControlPlaneThatLostItsDataNeverStartsEmpty(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})

	c.plane.LoseData()
	c.awaitStalled(string(v1.ReasonDataLost))
	if c.plane.Running() {
		t.Error("it was started")
	}
}

func TestARestartOfTheServiceRestartsNothingElse(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	before, machine := c.plane.Description(), c.machine("dev-1")

	c.restartService()
	c.awaitHealthChecks(2)
	c.awaitReady()
	if diff := cmp.Diff(before, c.plane.Description(), cmpopts.IgnoreFields(before, "Initialized")); diff != "" {
		t.Error(diff)
	}
	if c.machine("dev-1").UID != machine.UID {
		t.Error("the machine was replaced")
	}
}

func TestCertificatesAreRenewedBeforeTheyExpire(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{})
	old, _ := c.plane.Description().GatewayIdentity()
	kubeconfig := c.kubeconfigSecret()
	kubeconfig.Annotations = map[string]string{"mirror": "yes"}
	must(t, c.api.Update(t.Context(), kubeconfig))

	c.clock.Advance(certificateLife * 9 / 10)
	eventually(t, func() error {
		renewed, _ := c.plane.Description().GatewayIdentity()
		return expect(renewed != old && c.kubeconfigSecret().ResourceVersion != kubeconfig.ResourceVersion, "the certificates are the old ones")
	})
	must(t, c.tryKubeconfig(c.kubeconfigSecret()))
	if c.kubeconfigSecret().Annotations["mirror"] != "yes" {
		t.Error("the Secret lost another's annotation")
	}
	c.awaitHealthChecks(1)
	c.awaitReady()
}

func TestWhatTheServiceKeepsComesBackWhenDeleted(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	var classes storagev1.StorageClassList
	must(t, c.inside.List(t.Context(), &classes))

	for api, objects := range map[client.Client][]client.Object{c.inside: {&classes.Items[0], c.node("dev-1")}, c.api: {c.kubeconfigSecret()}} {
		for _, o := range objects {
			must(t, api.Delete(t.Context(), o))
			eventually(t, func() error { return api.Get(t.Context(), client.ObjectKeyFromObject(o), o) })
		}
	}
}

func TestADeletionLeavesOnlyALastBackup(t *testing.T) {
	for name, before := range map[string]func(*testCluster){
		"while the cluster runs":       func(*testCluster) {},
		"while its API server is down": func(c *testCluster) { c.plane.Requests.Fail("", http.StatusServiceUnavailable) },
		"while it is stopped":          func(c *testCluster) { c.operate(v1.OperationStop, userapi.OperationRequest{}) },
	} {
		t.Run(name, func(t *testing.T) {
			c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
			c.awaitAddress(c.expose("web", nil))
			machine := c.machine("dev-1")
			before(c)

			c.delete()
			c.awaitDeleted()
			for _, list := range []client.ObjectList{&v1.MachineList{}, &v1.LoadBalancerList{}, &corev1.SecretList{}} {
				must(t, c.api.List(t.Context(), list, client.MatchingLabels{v1.ClusterIDLabel: c.id}))
				if meta.LenList(list) > 0 {
					t.Errorf("left behind: %+v", list)
				}
			}
			_, routerRuns := c.host.Router(c.id)
			if routerRuns || c.runner.Plane(c.id) != nil || c.driver.Disk().Exists(machine.Spec.ID) || len(c.host.Open()) > 0 {
				t.Error("the router, the control plane, the machine or the load balancer is left")
			}
			if last := c.storedBackups(v1.BackupDeletion); len(last) != 1 || last[0].Status.Expires == nil {
				t.Errorf("want one last backup that expires, have %+v", last)
			}
		})
	}
}
