package operation

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// planRestore reads the whole backup, so that nothing begins for one that cannot be restored.
func (m *Manager) planRestore(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation) (userapi.Plan, error) {
	b, err := m.Backups.Find(ctx, c.Namespace, req.Backup)
	if err != nil {
		return userapi.Plan{}, validation.Refusal(err.Error())
	}
	manifest, err := m.Backups.Verify(ctx, b)
	if err == nil {
		err = checkCompatible(manifest, c)
	}
	if err == nil {
		_, err = m.Artifacts.Plane(ctx, manifest.Version, nil)
	}
	if err == nil && c.Status.Nodes > 0 {
		_, err = m.Artifacts.Node(ctx, manifest.Version, runtime.GOARCH, nil)
	}
	if err != nil {
		return userapi.Plan{}, validation.Refusal(err.Error())
	}
	*op = restoreOf(b, op.RequestedBy)
	open := c.Status.Operation()
	op.Restore.RollsBack = manifest.Version != c.Status.Version ||
		open != nil && (open.Type == v1.OperationUpgrade || open.Restore != nil && open.Restore.RollsBack)
	plan := userapi.Plan{
		Steps: []string{
			"prepare the backup's data beside the cluster's own",
			"stop the control plane, and replace its objects with those of " + manifest.Taken.UTC().Format(time.DateTime+" MST"),
			"start the control plane, and wait for the nodes; the contents of volumes stay as they are",
		},
		Checks: []userapi.Check{{Name: "backup", Passed: true, Message: "the backup is intact, and its key is available"}},
	}
	if c.Status.Replicas > 0 {
		m.planPriorBackup(ctx, c, req, op, &plan)
	}
	if manifest.Version != c.Status.Version {
		op.Summary += fmt.Sprintf(", from Kubernetes %s to %s", c.Status.Version, manifest.Version)
	}
	if op.Restore.RollsBack && c.Spec.Channel != "" {
		plan.Steps = append(plan.Steps, "pause the channel's upgrades")
	}
	return plan, nil
}

// planPriorBackup makes the restore begin with a backup, which is required unless the control plane is broken or the request overrides it.
func (m *Manager) planPriorBackup(ctx context.Context, c *v1.Cluster, req userapi.OperationRequest, op *v1.Operation, plan *userapi.Plan) {
	healthy := c.Status.Stopped && !restoring(c) || condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady).LastDone()
	required := healthy && !slices.Contains(req.Ignore, string(v1.OverrideBackup))
	if err := m.Backups.CheckSpace(ctx, c); err != nil {
		check := userapi.Check{
			Name: string(v1.OverrideBackup), Ignored: !required, Message: "the present data cannot be backed up first: " + err.Error(),
		}
		if required {
			check.Message += ". Fix that, or override this with --ignore " + check.Name
		}
		plan.Checks = append(plan.Checks, check)
		return
	}
	op.Step, op.Message = restoreBackup, ""
	op.Restore.PriorBackup = operationBackupName(c, "before-restore", lastSerial(c)+1)
	op.Restore.PriorBackupRequired = required
	plan.Steps = slices.Insert(plan.Steps, 0, "back up the present data")
}

func restoreOf(b *v1.Backup, by string) v1.Operation {
	return v1.Operation{
		Type: v1.OperationRestore, RequestedBy: by, Summary: "restore of backup " + b.Name, Step: restorePrepare, Message: "reading the backup",
		Restore: &v1.Restore{Backup: b.Name, Version: b.Status.Version},
	}
}

// checkCompatible returns an error if a backup cannot be restored into the cluster.
func checkCompatible(manifest archive.Manifest, c *v1.Cluster) error {
	if manifest.Spec == nil || manifest.Keys == nil {
		return errors.New("the backup is of the management data; see wetdock backup rebuild")
	}
	if then, now := manifest.Spec.Network, c.Status.Network; then.PodRange != now.PodRange || then.ServiceRange != now.ServiceRange {
		return fmt.Errorf("the backup is of a cluster with the ranges %s and %s, and %s has %s and %s; restore it as a new cluster, with --as",
			then.PodRange, then.ServiceRange, c.Name, now.PodRange, now.ServiceRange)
	}
	return manifest.Keys.Check()
}

// beginFirstRestore begins the first operation of a cluster that is to start from a backup.
func (r *run) beginFirstRestore(ctx context.Context) error {
	c := r.cluster
	if c.Status.Accepted.RestoreFrom == "" || c.Status.Endpoint != "" || len(c.Status.Operations) > 0 {
		return nil
	}
	b := &v1.Backup{Status: v1.BackupStatus{Version: c.Status.Version}}
	b.Name = c.Status.Accepted.RestoreFrom
	return r.begin(ctx, restoreOf(b, r.editor(ctx, "restoreFrom")))
}

// restoring reports whether a restore is open. Only another restore may replace it: the cluster may have no data, and would start empty.
func restoring(c *v1.Cluster) bool {
	op := c.Status.Operation()
	return op != nil && op.Type == v1.OperationRestore
}

// AwaitsData reports whether a restore has yet to bring the control plane back.
func AwaitsData(c *v1.Cluster) bool { return restoring(c) && c.Status.Operation().Step != restoreNodes }

// Recover adds a restore to the status of a cluster whose data was lost with its host.
// Without a backup, the restore is halted: an empty cluster would make the joined machines drop their pods.
func Recover(c *v1.Cluster, b *v1.Backup, now time.Time) {
	const by = "wetdock backup rebuild"
	if b != nil {
		op := restoreOf(b, by)
		op.Restore.RollsBack = b.Status.Version != c.Status.Version
		addToStatus(c, op, now)
		return
	}
	addToStatus(c, v1.Operation{
		Type: v1.OperationRestore, RequestedBy: by, Summary: "restore after the loss of the host", Step: restorePrepare, Restore: &v1.Restore{},
		Message: "the store holds no backup of this cluster that can be read; bring one with wetdock backup import and restore it, or delete the cluster",
	}, now).Outcome = v1.OutcomeHalted
}
