package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// planRestore reads the whole backup, so that nothing begins for one that cannot be restored.
func (r *Reconciler) planRestore(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (userapi.Plan, error) {
	b, err := r.Backups.Find(ctx, c.Namespace, req.Backup)
	if err != nil {
		return userapi.Plan{}, Refusal(err.Error())
	}
	m, err := r.Backups.Verify(ctx, b)
	if err == nil {
		err = fits(m, c)
	}
	if err == nil {
		_, err = r.Supply.Plane(ctx, m.Version, nil)
	}
	if err == nil && c.Status.Nodes > 0 {
		_, err = r.Supply.Node(ctx, m.Version, runtime.GOARCH, nil)
	}
	if err != nil {
		return userapi.Plan{}, Refusal(err.Error())
	}
	*op = restoreOf(b, op.RequestedBy)
	open := c.Status.Operation()
	op.Restore.RollsBack = m.Version != c.Status.Version || open != nil && (open.Type == v1.OperationUpgrade || open.Restore != nil && open.Restore.RollsBack)
	plan := userapi.Plan{
		Steps: []string{
			"prepare the backup's data beside the cluster's own",
			"stop the control plane, and replace its objects with those of " + m.Taken.UTC().Format(time.DateTime+" MST"),
			"start the control plane, and wait for the nodes; the contents of volumes stay as they are",
		},
		Checks: []userapi.Check{{Name: "backup", Passed: true, Message: "the backup is whole, and its key is at hand"}},
	}
	if c.Status.Replicas > 0 {
		r.planPriorBackup(ctx, c, req, op, &plan)
	}
	if m.Version != c.Status.Version {
		op.Summary += fmt.Sprintf(", from Kubernetes %s to %s", c.Status.Version, m.Version)
	}
	if op.Restore.RollsBack && c.Spec.Channel != "" {
		plan.Steps = append(plan.Steps, "pause the channel's upgrades")
	}
	return plan, nil
}

// planPriorBackup has the restore begin with a backup. That is required unless the control plane is broken, or the request overrides it.
func (r *Reconciler) planPriorBackup(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation, plan *userapi.Plan) {
	healthy := c.Status.Stopped && !restoring(c) || condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady).LastDone()
	required := healthy && !slices.Contains(req.Ignore, string(v1.OverrideBackup))
	if err := r.Backups.Room(ctx, c); err != nil {
		check := userapi.Check{Name: string(v1.OverrideBackup), Ignored: !required, Message: "the present data cannot be backed up first: " + err.Error()}
		if required {
			check.Message += ". Mend that, or override this with --ignore " + check.Name
		}
		plan.Checks = append(plan.Checks, check)
		return
	}
	op.Step, op.Message = restoreBackup, ""
	op.Restore.PriorBackup, op.Restore.PriorBackupRequired = operationBackupName(c, "before-restore", lastSerial(c)+1), required
	plan.Steps = slices.Insert(plan.Steps, 0, "back up the present data")
}

func restoreOf(b *v1.Backup, by string) v1.Operation {
	return v1.Operation{
		Type: v1.OperationRestore, RequestedBy: by, Summary: "restore of backup " + b.Name, Step: restorePrepare, Message: "reading the backup",
		Restore: &v1.Restore{Backup: b.Name, Version: b.Status.Version},
	}
}

// fits tells why a backup's objects could not live in a cluster.
func fits(m archive.Manifest, c *v1.Cluster) error {
	if m.Spec == nil || m.Keys == nil {
		return errors.New("the backup is of the management data; see wetdock backup rebuild")
	}
	if then, now := m.Spec.Network, c.Status.Network; then.PodRange != now.PodRange || then.ServiceRange != now.ServiceRange {
		return fmt.Errorf("the backup is of a cluster with the ranges %s and %s, and %s has %s and %s; restore it as a new cluster, with --as",
			then.PodRange, then.ServiceRange, c.Name, now.PodRange, now.ServiceRange)
	}
	return m.Keys.Check()
}

// asRestored gives a Cluster that is to start from a backup that backup's version and ranges.
func (r *Reconciler) asRestored(ctx context.Context, c *v1.Cluster) (*v1.Cluster, error) {
	if c.Spec.RestoreFrom == "" || c.Status.Accepted != nil {
		return c, nil
	}
	b, err := r.Backups.Find(ctx, c.Namespace, c.Spec.RestoreFrom)
	if err != nil {
		return nil, fmt.Errorf("spec.restoreFrom: %w", err)
	}
	if b.Status.ClusterSpec == nil {
		return nil, fmt.Errorf("spec.restoreFrom: backup %s is not of a cluster", b.Name)
	}
	c = c.DeepCopy()
	then, now := b.Status.ClusterSpec.Network, &c.Spec.Network
	if cmp.Or(now.PodRange, then.PodRange) != then.PodRange || cmp.Or(now.ServiceRange, then.ServiceRange) != then.ServiceRange {
		return nil, fmt.Errorf("spec.network: the objects of backup %s have addresses from %s and %s; give those ranges, or none", b.Name, then.PodRange, then.ServiceRange)
	}
	now.PodRange, now.ServiceRange, c.Status.Version = then.PodRange, then.ServiceRange, b.Status.Version
	return c, nil
}

// beginRestore records the first operation of a cluster that is to start from a backup.
func (p *pass) beginRestore(ctx context.Context) error {
	c := p.cluster
	if c.Status.Accepted.RestoreFrom == "" || c.Status.Endpoint != "" || len(c.Status.Operations) > 0 {
		return nil
	}
	b := &v1.Backup{Status: v1.BackupStatus{Version: c.Status.Version}}
	b.Name = c.Status.Accepted.RestoreFrom
	return p.begin(ctx, restoreOf(b, p.editor(ctx, "restoreFrom")))
}

// restoring tells that only another restore may take over: the cluster may have no data, and would start empty.
func restoring(c *v1.Cluster) bool {
	op := c.Status.Operation()
	return op != nil && op.Type == v1.OperationRestore
}

// AwaitsData tells that a restore has yet to bring the control plane back.
func AwaitsData(c *v1.Cluster) bool { return restoring(c) && c.Status.Operation().Step != restoreNodes }

// Recover records, in the status of a cluster whose data was lost with its host, that it starts from a backup.
// With none it is halted: an empty cluster in its place would have its joined machines drop their pods.
func Recover(c *v1.Cluster, b *v1.Backup, now time.Time) {
	const by = "wetdock backup rebuild"
	if b != nil {
		op := restoreOf(b, by)
		op.Restore.RollsBack = b.Status.Version != c.Status.Version
		record(c, op, now)
		return
	}
	record(c, v1.Operation{
		Type: v1.OperationRestore, RequestedBy: by, Summary: "restore after the loss of the host", Step: restorePrepare, Restore: &v1.Restore{},
		Message: "the store holds no backup of this cluster that can be read; bring one with wetdock backup import and restore it, or delete the cluster",
	}, now).Outcome = v1.OutcomeHalted
}
