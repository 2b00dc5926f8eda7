package cluster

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
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/upgrade"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// An upgrade's steps. The comparison follows the control plane and each node, and chooses what comes next.
const (
	stepChecks       = "checks"
	stepDiagnosis    = "diagnosis"
	stepBackup       = "backup"
	stepControlPlane = "control plane"
	stepComparison   = "comparison"
	stepNode         = "node " // and its name
)

const (
	// A new API server is given up after so many deaths, or so long without serving.
	maxServerFailures = 3
	serverPatience    = 5 * time.Minute
)

var (
	upgradeMoveStep   = crashpoint.Declare("upgrade", "next-step")
	upgradeBackupStep = crashpoint.Declare("upgrade", "backup")
	upgradeSwitchStep = crashpoint.Declare("upgrade", "switch")
)

func (p *pass) advanceUpgrade(ctx context.Context, op *v1.Operation) ([]condition.Step, error) {
	u := op.Upgrade
	if op.Step == stepControlPlane {
		p.version = u.Version
	}
	proofs, err := p.run(ctx)
	if err != nil {
		return nil, err
	}
	was := op.Step
	switch op.Step {
	case stepChecks:
		err = p.checkAgain(ctx, op)
	case stepDiagnosis:
		p.noteHealth(ctx, op, proofs)
	case stepBackup:
		err = p.backUpFirst(ctx, op)
	case stepControlPlane:
		err = p.switchPlane(ctx, op)
	case stepComparison:
		if err = p.writeVersion(ctx); err == nil && p.compareHealth(ctx, op, proofs) {
			p.chooseNext(op)
		}
	default:
		p.followNode(op)
	}
	if !op.Open() {
		u.Baseline, u.Node = nil, ""
	}
	if err == nil && op.Step != was {
		err = upgradeMoveStep.Run(func() error { return p.save(ctx) })
	}
	return proofs, err
}

func halt(op *v1.Operation, message string) { op.Outcome, op.Message = v1.OutcomeHalted, message }

func proceed(op *v1.Operation, message string) { op.Outcome, op.Message = v1.OutcomeRunning, message }

func (p *pass) checkAgain(ctx context.Context, op *v1.Operation) error {
	if op.Outcome == v1.OutcomeHalted && !p.rested(p.cluster, 10*time.Second) {
		return nil
	}
	patience, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	checks, err := p.checkUpgrade(patience, p.cluster, op.Upgrade, p.machines)
	switch why := obstacles(userapi.Plan{Checks: checks}); {
	case fetching(err):
		proceed(op, err.Error())
	case err != nil:
		return err
	case why == "":
		reach(op, stepBackup, "", p.Clock.Now())
	case !condition.Of(p.cluster.Status.Conditions, v1.ConditionControlPlaneReady).Done || p.guest == nil || !p.guest.Synced():
		proceed(op, "waiting for the control plane")
	default:
		halt(op, why)
	}
	return nil
}

func (p *pass) backUpFirst(ctx context.Context, op *v1.Operation) error {
	c, u := p.cluster, op.Upgrade
	if ignores(c, u, v1.OverrideBackup) {
		reach(op, stepControlPlane, "", p.Clock.Now())
		return nil
	}
	name := fmt.Sprintf("%s-before-%s-%.4s%d", c.Name, strings.ReplaceAll(u.Version, ".", "-"), c.Status.ID, op.Serial)
	b := &v1.Backup{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name}, Spec: v1.BackupSpec{Cluster: c.Name, Reason: v1.BackupUpgrade}}
	switch err := p.Records.Fresh.Get(ctx, client.ObjectKeyFromObject(b), b); {
	case apierrors.IsNotFound(err):
		op.Message = "making " + name
		return upgradeBackupStep.Run(func() error { return client.IgnoreAlreadyExists(p.Records.Create(ctx, b)) })
	case err != nil:
		return err
	case meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionReady):
		u.Backup = name
		reach(op, stepControlPlane, "", p.Clock.Now())
	case meta.IsStatusConditionTrue(b.Status.Conditions, v1.ConditionStalled):
		finish(op, v1.OutcomeFailed, fmt.Sprintf("the cluster stays at %s, since it could not be backed up: %s. Mend that, or override this with --ignore %s",
			c.Status.Version, condition.Of(b.Status.Conditions, v1.ConditionStalled).Message, v1.OverrideBackup))
	}
	return nil
}

// switchPlane follows the Runner, which ends the old API server only once the new one serves.
func (p *pass) switchPlane(ctx context.Context, op *v1.Operation) error {
	c, version, server := p.cluster, op.Upgrade.Version, plane.Newest(p.plane.Programs)
	giveUp := func(why string) {
		finish(op, v1.OutcomeFailed, fmt.Sprintf("the cluster goes on serving at %s, since the API server of %s did not come up: %s; see wetdock cluster logs %s %s",
			c.Status.Version, version, why, c.Name, plane.APIServer))
	}
	switch {
	case server.Running && !p.plane.Replacing && p.plane.Lagging == "" && p.guest != nil && p.guest.Probe(ctx, "/readyz", 3*time.Second) == nil:
		c.Status.Version = version
		reach(op, stepComparison, "", p.Clock.Now())
		return upgradeSwitchStep.Run(func() error { return p.save(ctx) })
	case server.Failures >= maxServerFailures:
		giveUp(supervise.Fault([]supervise.Status{server}))
	case p.plane.Replacing && server.Running && p.Clock.Since(server.Since) > serverPatience:
		giveUp(fmt.Sprintf("it was not ready within %v", serverPatience))
	case p.plane.Replacing:
		op.Message = fmt.Sprintf("starting the API server of %s, while that of %s serves", version, c.Status.Version)
	case p.plane.Lagging != "":
		op.Message = "waiting for " + p.plane.Lagging
	default:
		op.Message = condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady).Message
	}
	return nil
}

// writeVersion keeps a spec that names a version from naming an older one than the cluster has.
func (p *pass) writeVersion(ctx context.Context) error {
	c := p.cluster
	if upgrade.RefuseDowngrade(c.Status.Version, c.Spec.Version) == nil {
		return nil
	}
	version := c.Status.Version
	if strings.Count(c.Spec.Version, ".") == 1 {
		version = fmt.Sprint("1.", upgrade.Minor(version))
	}
	return p.editSpec(ctx, func(s *v1.ClusterSpec) { s.Version = version })
}

func (p *pass) chooseNext(op *v1.Operation) {
	c, u := p.cluster, op.Upgrade
	var due, absent []*v1.Machine
	for i := range p.machines {
		switch m := &p.machines[i]; {
		case !upgrade.Behind(m, c.Status.Version):
		case !ready(c, m):
			absent = append(absent, m)
		case m.Status.Upgrade != nil:
			due = slices.Insert(due, 0, m) // It is out of service already.
		default:
			due = append(due, m)
		}
	}
	next := slices.Index(u.Path, u.Version) + 1
	switch {
	case pauses(c, u) && (len(due) > 0 || next < len(u.Path)):
		halt(op, "upgrades are paused; go on with wetdock cluster channel "+c.Name+" --resume")
	case len(due) > 0:
		u.Node = due[0].Spec.NodeName
		reach(op, stepNode+u.Node, "", p.Clock.Now())
	case next < len(u.Path):
		u.Version = u.Path[next]
		reach(op, stepChecks, "", p.Clock.Now())
	default:
		finish(op, v1.OutcomeSucceeded, conclusion(u, absent))
	}
}

func ready(c *v1.Cluster, m *v1.Machine) bool { return machineFault(c, m) == "" }

func machineFault(c *v1.Cluster, m *v1.Machine) string {
	return firstFault(c, m, []string{v1.ConditionTunnelConnected, v1.ConditionNodeReady, v1.ConditionKubeletReachable})
}

func conclusion(u *v1.Upgrade, absent []*v1.Machine) string {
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

// followNode watches the machine whose turn it is. Its own reconciler does the work.
func (p *pass) followNode(op *v1.Operation) {
	c, u := p.cluster, op.Upgrade
	i := slices.IndexFunc(p.machines, func(m v1.Machine) bool { return m.Spec.NodeName == u.Node })
	if i < 0 || !upgrade.Behind(&p.machines[i], c.Status.Version) {
		u.Node = ""
		reach(op, stepComparison, "", p.Clock.Now())
		return
	}
	switch progress := p.machines[i].Status.Upgrade; {
	case progress == nil:
		proceed(op, "")
	case progress.Deadline != nil && p.Clock.Now().After(progress.Deadline.Time):
		var override v1.Override
		if strings.Contains(progress.Message, "cannot be evicted") {
			override = v1.OverrideDisruptionBudgets
		}
		halt(op, fmt.Sprintf("%s stays cordoned; %s. %s", u.Node, progress.Message, waysOn(c, u, override)))
	default:
		proceed(op, progress.Message)
	}
}
