package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// optionalBackupTime is how long a restore waits for a backup that it can go without.
const optionalBackupTime = 2 * time.Minute

// operationBackupName is unique to one operation of one cluster, so that a repeated step asks for nothing new.
func operationBackupName(c *v1.Cluster, when string, serial int64) string {
	return fmt.Sprintf("%s-%s-%.4s%d", c.Name, when, c.Status.ID, serial)
}

// operationBackup asks for a backup and reports on it. The result is stalled if the backup has failed.
func (p *pass) operationBackup(ctx context.Context, name string, reason v1.BackupReason) (*v1.Backup, condition.Step, error) {
	b, err := p.Backups.Ensure(ctx, p.cluster, name, reason)
	if apierrors.IsForbidden(err) || apierrors.IsAlreadyExists(err) {
		return nil, condition.Stalled(v1.ConditionReady, "Refused", err.Error()), nil
	}
	state := condition.Of(b.Status.Conditions, v1.ConditionReady)
	state.Stalled = schedule.Failed(b)
	return b, state, err
}

// backUpBeforeRestore saves the data that a restore will replace. It moves op on, or ends it.
func (p *pass) backUpBeforeRestore(ctx context.Context, op *v1.Operation) error {
	r := op.Restore
	b, state, err := p.operationBackup(ctx, r.PriorBackup, v1.BackupRestore)
	if err != nil {
		return err
	}
	verdict := judgePriorBackup(r, state, p.Clock.Since(op.StepStarted.Time))
	if verdict == priorPending {
		op.Message = "making " + r.PriorBackup
		return nil
	}
	if verdict != priorStored {
		slog.Warn("cannot back up a cluster before its restore", "project", p.cluster.Namespace, "name", p.cluster.Name, "cause", state.Message)
		r.PriorBackup = ""
		if b != nil {
			if err := client.IgnoreNotFound(p.Records.Delete(ctx, b)); err != nil {
				return err
			}
		}
	}
	if verdict == priorBlocks {
		finish(op, v1.OutcomeFailed, fmt.Sprintf("nothing was changed, since the present data could not be backed up: %s. Mend that, or override this with --ignore %s",
			state.Message, v1.OverrideBackup))
	} else {
		reach(op, restorePrepare, "reading the backup", p.Clock.Now())
	}
	return nil
}

type priorVerdict int

const (
	priorPending priorVerdict = iota
	priorStored
	priorSkipped
	priorBlocks
)

// judgePriorBackup never lets data that cannot be read hold up a restore, which is the remedy for that.
func judgePriorBackup(r *v1.Restore, backup condition.Step, waited time.Duration) priorVerdict {
	switch {
	case backup.Done:
		return priorStored
	case backup.Stalled && r.PriorBackupRequired && backup.Reason != v1.ReasonDataUnreadable:
		return priorBlocks
	case backup.Stalled, !r.PriorBackupRequired && waited > optionalBackupTime:
		return priorSkipped
	}
	return priorPending
}

// backUpRotated is a rotation's last step. The keys are replaced whatever becomes of the backup, which is tried again if it fails.
func (p *pass) backUpRotated(ctx context.Context, op *v1.Operation) (awaited string, err error) {
	name := operationBackupName(p.cluster, "after-rotation", op.Serial)
	_, state, err := p.operationBackup(ctx, name, v1.BackupRotation)
	if op.Message = ""; state.Stalled {
		op.Message = "the cluster is not backed up with its new keys yet: " + state.Message
	} else if !state.Done {
		awaited = "making " + name
	}
	return awaited, err
}

// keepLastBackup fails until the last backup is stored or given up. The outcome is on record before any data goes.
func (p *pass) keepLastBackup(ctx context.Context) error {
	c := p.cluster
	if meta.FindStatusCondition(c.Status.Conditions, v1.ConditionLastBackup) != nil {
		return nil
	}
	state, err := p.Backups.Last(ctx, c, p.Clock.Now())
	if err != nil {
		return err
	}
	if !state.Done && !state.Stalled {
		return errors.New(state.Message + "; --force skips it")
	}
	if err := p.Backups.ExpireAutomatic(ctx, c); err != nil {
		return err
	}
	outcome := metav1.Condition{Type: state.Type, Status: metav1.ConditionTrue, Reason: state.Reason, Message: state.Message, ObservedGeneration: c.Generation}
	if state.Stalled {
		outcome.Status = metav1.ConditionFalse
		slog.Info("a deleted cluster gets no last backup", "project", c.Namespace, "name", c.Name, "cause", state.Message)
	}
	meta.SetStatusCondition(&c.Status.Conditions, outcome)
	return p.reportDeleting(ctx, closingBalancers)
}
