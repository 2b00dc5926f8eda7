package operation

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// optionalBackupTimeout is how long a restore waits for a backup that is not required.
const optionalBackupTimeout = 2 * time.Minute

// operationBackupName is unique to one operation of one cluster, so that a repeated step creates no second backup.
func operationBackupName(c *v1.Cluster, when string, serial int64) string {
	return fmt.Sprintf("%s-%s-%.4s%d", c.Name, when, c.Status.ID, serial)
}

// operationBackup requests a backup and returns its state, which is stalled if the backup has failed.
func (r *run) operationBackup(ctx context.Context, name string, reason v1.BackupReason) (*v1.Backup, condition.Step, error) {
	b, err := r.Backups.Ensure(ctx, r.cluster, name, reason)
	if apierrors.IsForbidden(err) || apierrors.IsAlreadyExists(err) {
		return nil, condition.Stalled(v1.ConditionReady, v1.ReasonRefused, err.Error()), nil
	}
	state := condition.Of(b.Status.Conditions, v1.ConditionReady)
	state.Stalled = schedule.Failed(b)
	return b, state, err
}

// backUpBeforeRestore saves the data that a restore will replace. It advances op, or fails it.
func (r *run) backUpBeforeRestore(ctx context.Context, op *v1.Operation) error {
	restore := op.Restore
	b, state, err := r.operationBackup(ctx, restore.PriorBackup, v1.BackupRestore)
	if err != nil {
		return err
	}
	outcome := priorBackupOutcome(restore, state, r.Clock.Since(op.StepStarted.Time))
	if outcome == priorPending {
		op.Message = "making " + restore.PriorBackup
		return nil
	}
	if outcome != priorStored {
		slog.Warn("cannot back up a cluster before its restore",
			"project", r.cluster.Namespace, "name", r.cluster.Name, "cause", state.Message)
		restore.PriorBackup = ""
		if b != nil {
			if err := client.IgnoreNotFound(r.Management.Delete(ctx, b)); err != nil {
				return err
			}
		}
	}
	if outcome == priorBlocks {
		finish(op, v1.OutcomeFailed, fmt.Sprintf(
			"nothing was changed, since the present data could not be backed up: %s. Fix that, or override this with --ignore %s",
			state.Message, v1.OverrideBackup))
	} else {
		enterStep(op, restorePrepare, "reading the backup", r.Clock.Now())
	}
	return nil
}

// priorOutcome is the result of the backup that precedes a restore.
type priorOutcome int

const (
	priorPending priorOutcome = iota
	priorStored
	priorSkipped
	priorBlocks
)

// priorBackupOutcome never lets unreadable data block a restore, since a restore is the remedy for it.
func priorBackupOutcome(restore *v1.Restore, backup condition.Step, waited time.Duration) priorOutcome {
	switch {
	case backup.Done:
		return priorStored
	case backup.Stalled && restore.PriorBackupRequired && backup.Reason != v1.ReasonDataUnreadable:
		return priorBlocks
	case backup.Stalled, !restore.PriorBackupRequired && waited > optionalBackupTimeout:
		return priorSkipped
	}
	return priorPending
}

// backUpRotated is a rotation's last step. The keys stay replaced even if the backup fails, and the backup is then retried.
func (r *run) backUpRotated(ctx context.Context, op *v1.Operation) (awaited string, err error) {
	name := operationBackupName(r.cluster, "after-rotation", op.Serial)
	_, state, err := r.operationBackup(ctx, name, v1.BackupRotation)
	op.Message = ""
	if state.Stalled {
		op.Message = "the cluster is not backed up with its new keys yet: " + state.Message
	} else if !state.Done {
		awaited = "making " + name
	}
	return awaited, err
}
