package operation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/cluster/health"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// The steps of an upgrade. The health comparison runs after the control plane and after each node, and chooses the next step.
const (
	stepChecks       = "checks"
	stepDiagnosis    = "diagnosis"
	stepBackup       = "backup"
	stepControlPlane = "control plane"
	stepComparison   = "comparison"
	stepNode         = "node " // followed by the node's name
)

const (
	// A new API server is abandoned after this many crashes, or this long without serving.
	maxServerFailures     = 3
	apiServerStartTimeout = 5 * time.Minute
)

var (
	upgradeMoveStep   = crashpoint.Declare("upgrade", "next-step")
	upgradeBackupStep = crashpoint.Declare("upgrade", "backup")
	upgradeSwitchStep = crashpoint.Declare("upgrade", "switch")
)

func (r *run) advanceUpgrade(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	u := op.Upgrade
	var target controlplane.Target
	if op.Step == stepControlPlane {
		target.Version = u.Version
	}
	checks, err := r.converge(ctx, target)
	if err != nil {
		return nil, err
	}
	was := op.Step
	switch op.Step {
	case stepChecks:
		err = r.checkAgain(ctx, op)
	case stepDiagnosis:
		r.recordBaseline(ctx, op, checks)
	case stepBackup:
		err = r.backUpBeforeUpgrade(ctx, op)
	case stepControlPlane:
		err = r.followAPIServer(ctx, op)
	case stepComparison:
		err = r.writeVersion(ctx)
		if err == nil && r.compareHealth(ctx, op, checks) {
			r.chooseNextStep(op)
		}
	default:
		r.followNode(op)
	}
	if !op.Open() {
		u.Baseline, u.Node = nil, ""
	}
	if err == nil && op.Step != was {
		err = upgradeMoveStep.Run(func() error { return r.Save(ctx) })
	}
	return checks, err
}

func (r *run) checkAgain(ctx context.Context, op *v1.Operation) error {
	if op.Outcome == v1.OutcomeHalted && !r.throttle.allow(r.cluster, 10*time.Second) {
		return nil
	}
	shortCtx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	checks, err := r.checkUpgrade(shortCtx, r.cluster, op.Upgrade, r.machines)
	switch why := blockers(userapi.Plan{Checks: checks}); {
	case validation.IsFetching(err):
		markRunning(op, err.Error())
	case err != nil:
		return err
	case why == "":
		enterStep(op, stepBackup, "", r.Clock.Now())
	case !condition.Of(r.cluster.Status.Conditions, v1.ConditionControlPlaneReady).Done || r.plane.Client == nil || !r.plane.Client.Synced():
		markRunning(op, "waiting for the control plane")
	default:
		halt(op, why)
	}
	return nil
}

func (r *run) backUpBeforeUpgrade(ctx context.Context, op *v1.Operation) error {
	c, u := r.cluster, op.Upgrade
	if ignores(c, u, v1.OverrideBackup) {
		enterStep(op, stepControlPlane, "", r.Clock.Now())
		return nil
	}
	name := fmt.Sprintf("%s-before-%s-%.4s%d", c.Name, strings.ReplaceAll(u.Version, ".", "-"), c.Status.ID, op.Serial)
	b := &v1.Backup{
		ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name},
		Spec:       v1.BackupSpec{Cluster: c.Name, Reason: v1.BackupUpgrade},
	}
	switch err := r.Management.APIReader.Get(ctx, client.ObjectKeyFromObject(b), b); {
	case apierrors.IsNotFound(err):
		op.Message = "making " + name
		return upgradeBackupStep.Run(func() error { return client.IgnoreAlreadyExists(r.Management.Create(ctx, b)) })
	case err != nil:
		return err
	case meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionReady):
		u.Backup = name
		enterStep(op, stepControlPlane, "", r.Clock.Now())
	case meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionStalled):
		finish(op, v1.OutcomeFailed, fmt.Sprintf(
			"the cluster stays at %s, since it could not be backed up: %s. Fix that, or override this with --ignore %s",
			c.Status.Version, condition.Of(b.Status.Conditions, v1.ConditionStalled).Message, v1.OverrideBackup))
	}
	return nil
}

// followAPIServer tracks the replacement of the API server. The Runner stops the old one only once the new one serves.
func (r *run) followAPIServer(ctx context.Context, op *v1.Operation) error {
	c, version, server := r.cluster, op.Upgrade.Version, plane.NewestAPIServer(r.plane.Report.Programs)
	giveUp := func(why string) {
		finish(op, v1.OutcomeFailed, fmt.Sprintf(
			"the cluster goes on serving at %s, since the API server of %s did not come up: %s; see wetdock cluster logs %s %s",
			c.Status.Version, version, why, c.Name, plane.APIServer))
	}
	switch {
	case server.Running && !r.plane.Report.Replacing && r.plane.Report.Lagging == "" &&
		r.plane.Client != nil && r.plane.Client.Probe(ctx, "/readyz", 3*time.Second) == nil:
		c.Status.Version = version
		enterStep(op, stepComparison, "", r.Clock.Now())
		return upgradeSwitchStep.Run(func() error { return r.Save(ctx) })
	case server.Failures >= maxServerFailures:
		giveUp(supervise.DescribeFailure([]supervise.Status{server}))
	case r.plane.Report.Replacing && server.Running && r.Clock.Since(server.Since) > apiServerStartTimeout:
		giveUp(fmt.Sprintf("it was not ready within %v", apiServerStartTimeout))
	case r.plane.Report.Replacing:
		op.Message = fmt.Sprintf("starting the API server of %s, while that of %s serves", version, c.Status.Version)
	case r.plane.Report.Lagging != "":
		op.Message = "waiting for " + r.plane.Report.Lagging
	default:
		op.Message = condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady).Message
	}
	return nil
}

// writeVersion raises spec.version if it is older than the version that the cluster runs.
func (r *run) writeVersion(ctx context.Context) error {
	c := r.cluster
	if upgrade.RefuseDowngrade(c.Status.Version, c.Spec.Version) == nil {
		return nil
	}
	version := c.Status.Version
	if strings.Count(c.Spec.Version, ".") == 1 {
		version = fmt.Sprint("1.", upgrade.Minor(version))
	}
	return r.editSpec(ctx, func(s *v1.ClusterSpec) { s.Version = version })
}

func (r *run) chooseNextStep(op *v1.Operation) {
	c, u := r.cluster, op.Upgrade
	var due, absent []*v1.Machine
	for i := range r.machines {
		switch m := &r.machines[i]; {
		case !upgrade.Behind(m, c.Status.Version):
		case !machineReady(c, m):
			absent = append(absent, m)
		case m.Status.Upgrade != nil:
			due = slices.Insert(due, 0, m) // It is out of service already.
		default:
			due = append(due, m)
		}
	}
	next := slices.Index(u.Path, u.Version) + 1
	switch {
	case isPaused(c, u) && (len(due) > 0 || next < len(u.Path)):
		halt(op, "upgrades are paused; go on with wetdock cluster channel "+c.Name+" --resume")
	case len(due) > 0:
		u.Node = due[0].Spec.NodeName
		enterStep(op, stepNode+u.Node, "", r.Clock.Now())
	case next < len(u.Path):
		u.Version = u.Path[next]
		enterStep(op, stepChecks, "", r.Clock.Now())
	default:
		finish(op, v1.OutcomeSucceeded, successMessage(u, absent))
	}
}

func machineReady(c *v1.Cluster, m *v1.Machine) bool { return health.MachineFailure(c, m) == "" }

func successMessage(u *v1.Upgrade, absent []*v1.Machine) string {
	var notes []string
	if u.Backup != "" {
		notes = append(notes, "the backup from before is "+u.Backup)
	}
	for _, m := range absent[:min(len(absent), 5)] {
		notes = append(notes, fmt.Sprintf("%s is not ready, and catches up when it is", m.Spec.NodeName))
	}
	if len(u.Ignore) > 0 {
		notes = append(notes, fmt.Sprint("ignored: ", u.Ignore))
	}
	return strings.Join(notes, "; ")
}

// nodeTurnTimeout is how long a machine that is not ready may take to begin its upgrade.
const nodeTurnTimeout = 3 * time.Minute

// followNode tracks the machine that is being upgraded. The Machine's reconciler does the work.
func (r *run) followNode(op *v1.Operation) {
	c, u := r.cluster, op.Upgrade
	i := slices.IndexFunc(r.machines, func(m v1.Machine) bool { return m.Spec.NodeName == u.Node })
	if i < 0 || !upgrade.Behind(&r.machines[i], c.Status.Version) {
		u.Node = ""
		enterStep(op, stepComparison, "", r.Clock.Now())
		return
	}
	switch progress := r.machines[i].Status.Upgrade; {
	case progress == nil:
		switch ready := condition.Of(r.machines[i].Status.Conditions, v1.ConditionReady); {
		case ready.LastDone():
			markRunning(op, "")
		case r.Clock.Since(op.StepStarted.Time) > nodeTurnTimeout:
			halt(op, fmt.Sprintf("%s is not ready: %s. %s", u.Node, ready.Message, remedies(c, u, "")))
		default:
			markRunning(op, ready.Message)
		}
	case progress.Deadline != nil && r.Clock.Now().After(progress.Deadline.Time):
		var override v1.Override
		if progress.BlockedByBudget {
			override = v1.OverrideDisruptionBudgets
		}
		halt(op, fmt.Sprintf("%s stays cordoned; %s. %s", u.Node, progress.Message, remedies(c, u, override)))
	default:
		markRunning(op, progress.Message)
	}
}
