package controllers

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/fake"
)

func TestStopAndStart(t *testing.T) {
	for name, change := range map[string]func(*testCluster, v1.OperationType){
		"by a request": func(c *testCluster, kind v1.OperationType) { c.begin(kind, userapi.OperationRequest{}) },
		"by the spec": func(c *testCluster, kind v1.OperationType) {
			c.update(func(o *v1.Cluster) { o.Spec.Stopped = kind == v1.OperationStop })
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
			machine := c.machine("dev-1")

			change(c, v1.OperationStop)
			c.awaitOperation(v1.OperationStop, v1.OutcomeSucceeded, "")
			stopped := c.awaitNotReady(string(v1.ReasonStopped))
			if _, routerRuns := c.host.Router(c.id); routerRuns || c.plane.Running() || c.driver.Agent(machine.Spec.ID).Running() || !stopped.Spec.Stopped {
				t.Error("the router, the control plane or the machine still runs, or the spec does not say that it is stopped")
			}

			change(c, v1.OperationStart)
			c.awaitOperation(v1.OperationStart, v1.OutcomeSucceeded, "")
			if c.awaitReady().Spec.Stopped || c.machine("dev-1").UID != machine.UID {
				t.Error("the spec still says that it is stopped, or the machine was replaced")
			}
		})
	}
}

func TestAnUpgradeGoesThroughEveryMinorAndEveryNode(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.32", Nodes: 2})
	pod := c.runPod("web-1", "web", "dev-2")

	c.operate(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34"})
	upgraded := c.awaitReady()
	if upgraded.Spec.Version != "1.34" || !strings.HasPrefix(upgraded.Status.Version, "1.34.") || c.plane.Version() != upgraded.Status.Version {
		t.Errorf("the spec says %s, the status %s, and the control plane runs %s", upgraded.Spec.Version, upgraded.Status.Version, c.plane.Version())
	}
	for _, name := range []string{"dev-1", "dev-2"} {
		if node := c.node(name); node.Spec.Unschedulable || node.Status.NodeInfo.KubeletVersion != "v"+upgraded.Status.Version {
			t.Errorf("%s is cordoned, or runs %s", name, node.Status.NodeInfo.KubeletVersion)
		}
	}
	if backups := c.storedBackups(v1.BackupUpgrade); len(backups) != 2 {
		t.Errorf("want a backup before each minor, have %d", len(backups))
	}
	awaitDeleted(t, c.inside, pod)
}

func TestAnAPIServerThatCrashesFailsTheUpgradeAndTheOldOneServes(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.33"})
	before := c.plane.Version()
	target, _, err := supply.Resolve(t.Context(), "1.34", nil)
	must(t, err)
	c.plane.CrashAt(target)

	c.begin(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34"})
	c.awaitOperation(v1.OperationUpgrade, v1.OutcomeFailed, "goes on serving at "+before)
	if version := c.awaitReady().Status.Version; version != before {
		t.Errorf("the status says %s", version)
	}
}

func TestADisruptionBudgetRefusesAnUpgradeUnlessItIsOverridden(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.33", Nodes: 2})
	pod, budget := c.runPod("web-1", "web", "dev-1"), c.forbidEvictions("web")

	if _, err := c.tryOperation(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34"}); err == nil || !strings.Contains(err.Error(), budget.Name) {
		t.Fatalf("want a refusal that names the budget, have %v", err)
	}
	c.operate(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34", Ignore: []string{string(v1.OverrideDisruptionBudgets)}})
	awaitDeleted(t, c.inside, pod)
}

func TestOverridingBudgetsDeletesNoPodThatSomethingElseProtects(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.33", Nodes: 2})
	pod := c.runPod("web-1", "web", "dev-1")
	c.plane.Requests.Fail("/eviction", http.StatusForbidden)

	c.begin(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34", Ignore: []string{string(v1.OverrideDisruptionBudgets)}})
	c.awaitOperation(v1.OperationUpgrade, v1.OutcomeRunning, "web-1 cannot be evicted")
	c.clock.Advance(2 * time.Minute)
	if op := c.awaitOperation(v1.OperationUpgrade, v1.OutcomeHalted, fake.InjectedFailure); strings.Contains(op.Message, "--ignore") {
		t.Errorf("it suggests what cannot help: %s", op.Message)
	}
	must(t, c.inside.Get(t.Context(), inDefault(pod.Name), pod))
}

func TestOverridingBudgetsCoversAPodThatHasTwo(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.33", Nodes: 2})
	pod, first := c.runPod("web-1", "web", "dev-1"), c.forbidEvictions("web")
	must(t, c.inside.Create(t.Context(), &policyv1.PodDisruptionBudget{ObjectMeta: named("second"), Spec: first.Spec}))

	c.operate(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34", Ignore: []string{string(v1.OverrideDisruptionBudgets)}})
	awaitDeleted(t, c.inside, pod)
}

func TestAnUpgradeThatCannotBeginOnANodeSaysWhyAndHalts(t *testing.T) {
	for _, status := range []int{http.StatusInternalServerError, http.StatusNotFound} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			c := readyCluster(t, v1.ClusterSpec{Version: "1.33", Nodes: 1})
			repair := c.plane.Requests.Fail("^GET /api/v1/nodes/dev-1$", status)

			c.begin(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34"})
			c.awaitOperation(v1.OperationUpgrade, v1.OutcomeRunning, fake.InjectedFailure)
			c.clock.Advance(4 * time.Minute)
			c.awaitOperation(v1.OperationUpgrade, v1.OutcomeHalted, fake.InjectedFailure)
			repair()
			c.awaitOperation(v1.OperationUpgrade, v1.OutcomeSucceeded, "")
		})
	}
}

func TestADrainThatIsStuckHaltsTheUpgradeUntilItCanGoOn(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.33", Nodes: 2})
	c.runPod("web-1", "web", "dev-1")
	repair := c.plane.Requests.Fail("/eviction", http.StatusInternalServerError)

	c.begin(v1.OperationUpgrade, userapi.OperationRequest{Version: "1.34"})
	c.awaitOperation(v1.OperationUpgrade, v1.OutcomeRunning, "web-1")
	c.clock.Advance(2 * time.Minute)
	c.awaitOperation(v1.OperationUpgrade, v1.OutcomeHalted, "dev-1 stays cordoned")
	c.awaitStalled("web-1")
	if c.node("dev-2").Spec.Unschedulable {
		t.Error("a second node was cordoned")
	}

	c.restartService()
	repair()
	c.awaitOperation(v1.OperationUpgrade, v1.OutcomeSucceeded, "")
}

func TestAChannelAnnouncesAnUpgradeBeforeItBegins(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Version: "1.33"})
	now := c.clock.Now().UTC()
	window := now.Add(-time.Hour).Format("15:04") + "-" + now.Add(4*time.Hour).Format("15:04")

	c.update(func(o *v1.Cluster) {
		o.Spec.Version, o.Spec.Channel = "", v1.ChannelRapid
		o.Spec.Upgrades = v1.UpgradePolicy{Window: window, Notice: &metav1.Duration{Duration: 20 * time.Minute}}
	})
	eventually(t, func() error { return expect(c.get().Status.ComingUpgrade != nil, "no upgrade is announced") })
	c.awaitHealthChecks(2)
	if begun := c.get().Status.Operations; len(begun) > 0 {
		t.Fatalf("it began early: %+v", begun)
	}

	c.clock.Advance(20 * time.Minute)
	if op := c.awaitOperation(v1.OperationUpgrade, v1.OutcomeSucceeded, ""); op.RequestedBy != "the channel rapid" {
		t.Errorf("it was requested by %q", op.RequestedBy)
	}
}

func TestARestoreBringsBackTheBackupsObjects(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	early, late := &corev1.ConfigMap{ObjectMeta: named("early")}, &corev1.ConfigMap{ObjectMeta: named("late")}
	must(t, c.inside.Create(t.Context(), early))
	c.backUp("first")
	must(t, errors.Join(c.inside.Delete(t.Context(), early), c.inside.Create(t.Context(), late)))

	c.operate(v1.OperationRestore, userapi.OperationRequest{Backup: "first"})
	c.awaitReady()
	must(t, c.inside.Get(t.Context(), inDefault("early"), early))
	awaitDeleted(t, c.inside, late)
	if prior := c.storedBackups(v1.BackupRestore); len(prior) != 1 {
		t.Errorf("want one backup of the data that was replaced, have %d", len(prior))
	}
}

func TestACopyHasItsOwnKeysAndRunsNoCronJob(t *testing.T) {
	original := newEnvironment(t, 2).createCluster("dev", v1.ClusterSpec{})
	original.awaitReady()
	job := &batchv1.CronJob{ObjectMeta: named("invoices"), Spec: batchv1.CronJobSpec{Schedule: "@daily"}}
	job.Spec.JobTemplate.Spec.Template.Spec = corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "x"}}}
	must(t, original.inside.Create(t.Context(), job))
	original.backUp("first")

	copied := original.createCluster("copy", v1.ClusterSpec{RestoreFrom: "first"})
	copied.awaitReady()
	must(t, copied.inside.Get(t.Context(), inDefault(job.Name), job))
	if !*job.Spec.Suspend || copied.plane.Description().LocalAccess().CA == original.plane.Description().LocalAccess().CA {
		t.Error("the copy runs its original's CronJob, or trusts its original's CA")
	}
}

func TestARotationRevokesTheOldKubeconfig(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 2})
	old := c.kubeconfigSecret()

	op := c.operate(v1.OperationRotate, userapi.OperationRequest{})
	c.awaitReady()
	must(t, c.tryKubeconfig(c.kubeconfigSecret()))
	if c.tryKubeconfig(old) == nil {
		t.Error("the old kubeconfig still works")
	}
	for _, name := range []string{"dev-1", "dev-2"} {
		if c.machine(name).Status.Agent.Rotation != op.Serial {
			t.Errorf("%s has not restarted its kubelet", name)
		}
	}
	if backups := c.storedBackups(v1.BackupRotation); len(backups) != 1 {
		t.Errorf("want one backup with the new keys, have %d", len(backups))
	}
}

func TestOneOperationRunsAtATimeAndOutlastsTheService(t *testing.T) {
	c := readyCluster(t, v1.ClusterSpec{Nodes: 1})
	c.runPod("web-1", "web", "dev-1")
	c.begin(v1.OperationRotate, userapi.OperationRequest{})
	c.awaitOperation(v1.OperationRotate, v1.OutcomeRunning, "giving pods a minute")

	if _, err := c.tryOperation(v1.OperationStop, userapi.OperationRequest{}); err == nil || !strings.Contains(err.Error(), "busy with another operation") {
		t.Errorf("want a refusal, have %v", err)
	}
	c.restartService()
	c.clock.Advance(time.Minute + time.Second)
	c.awaitOperation(v1.OperationRotate, v1.OutcomeSucceeded, "")
	must(t, c.tryKubeconfig(c.kubeconfigSecret()))
}
