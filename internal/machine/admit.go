package machine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
)

const (
	// admissionTimeout is the life of a local machine's token, and how long a join that broke off holds its name.
	admissionTimeout = 10 * time.Minute
	// A local machine gets this many attempts, each of this many seconds unless its Cluster says otherwise.
	maxAttempts           = 3
	defaultAttemptSeconds = 60
)

var (
	saveTokenStep   = crashpoint.Declare("machine", "save-token")
	putTokenStep    = crashpoint.Declare("machine", "put-token")
	startStep       = crashpoint.Declare("machine", "start")
	removeTokenStep = crashpoint.Declare("machine", "remove-token")
)

// nextAttempt counts an attempt that has timed out, and resets the count once the machine is admitted
// or the spec has changed. No time counts before admissionClockStart.
func nextAttempt(m *v1.Machine, c *v1.Cluster, admissionClockStart, now time.Time) (next *v1.Attempts, failed bool) {
	old := m.Status.Attempts
	switch {
	case m.Status.AdmittedAt != nil:
		return nil, false
	case old != nil && m.Status.ClusterGeneration != c.Status.AcceptedGeneration:
		return &v1.Attempts{Since: metav1.NewTime(now)}, false
	case givenUp(old):
		return old, false
	case old == nil:
		old = &v1.Attempts{Since: m.CreationTimestamp}
	}
	limit := time.Duration(cmp.Or(c.Status.Accepted.LocalMachines.AdmissionTimeoutSeconds, defaultAttemptSeconds)) * time.Second
	if now.Sub(slices.MaxFunc([]time.Time{old.Since.Time, admissionClockStart}, time.Time.Compare)) <= limit {
		return m.Status.Attempts, false
	}
	return &v1.Attempts{Failed: old.Failed + 1, Since: metav1.NewTime(now)}, true
}

func givenUp(a *v1.Attempts) bool { return a != nil && a.Failed >= maxAttempts }

// ensureLocal runs the machine, with a token in it for as long as the machine has no identity.
// It returns what is wrong with the machine.
func (r *reconciliation) ensureLocal(ctx context.Context, mayRestart bool) error {
	m := r.machine
	full := disk.CheckSpace(string(r.Driver.Disk()))
	if full != nil {
		r.admissionClockStart.Store(new(r.Clock.Now()))
	}
	var failed bool
	m.Status.Attempts, failed = nextAttempt(m, r.cluster, *r.admissionClockStart.Load(), r.Clock.Now())
	m.Status.ClusterGeneration = r.cluster.Status.AcceptedGeneration
	if failed {
		m.Status.Attempts.Cause = condition.Of(m.Status.Conditions, v1.ConditionAdmitted).Message
		if warning := r.Driver.LastWarning(ctx, m.Spec.ID); warning != "" {
			m.Status.Attempts.Cause = "its agent says: " + warning
		}
		slog.Warn("a machine was not admitted in time", "name", m.Name, "attempt", m.Status.Attempts.Failed, "cause", m.Status.Attempts.Cause)
		// This conflicts if the machine has just been admitted after all.
		if err := r.save(ctx); err != nil {
			m.Status.Attempts = r.saved.Attempts
			return err
		}
	}
	if failed || givenUp(m.Status.Attempts) {
		if err := r.removeFromDriver(ctx); err != nil || givenUp(m.Status.Attempts) {
			return err
		}
	}
	var programs []supervise.Status
	// On a full disk this fails, and a machine that runs must still be reconciled.
	ownerErr := r.Driver.Disk().SetOwner(m.Spec.ID, volume.OwnerOf(m))
	err := r.syncToken(ctx)
	if err == nil {
		err = startStep.RunIf(m.Status.AdmittedAt == nil, func() (err error) {
			programs, err = r.Driver.EnsureMachine(ctx, r.cluster, m, mayRestart)
			return err
		})
	}
	if fault := supervise.DescribeFailure(programs); err == nil && fault != "" {
		err = errors.New(fault)
	}
	return cmp.Or(full, err, ownerErr)
}

func (r *reconciliation) syncToken(ctx context.Context) error {
	m := r.machine
	t, unreadable := r.Driver.Token(m.Spec.ID)
	m.Status.Reenrolling = m.Status.AdmittedAt != nil && r.Driver.LostIdentity(m.Spec.ID)
	if m.Status.AdmittedAt != nil && !m.Status.Reenrolling {
		return errors.Join(r.revoke(ctx), removeTokenStep.RunIf(unreadable == nil, func() error { return r.Driver.RemoveToken(m.Spec.ID) }))
	}
	if unreadable == nil && r.Clock.Now().Before(t.Expires) {
		return nil
	}
	t = r.NewToken(r.Clock.Now().Add(admissionTimeout))
	if err := saveTokenStep.Run(func() error { return r.Management.SaveToken(ctx, t, m.Spec.ClusterID, m.Spec.ID) }); err != nil {
		return fmt.Errorf("save its token: %w", err)
	}
	return putTokenStep.Run(func() error { return r.Driver.PutToken(m.Spec.ID, t) })
}

// removeFromDriver deletes all of a local machine but its object, and the volumes that are not in erase.
func (r *reconciliation) removeFromDriver(ctx context.Context, erase ...string) error {
	return errors.Join(r.Driver.RemoveMachine(ctx, r.machine.Spec.ID, erase...), r.revoke(ctx))
}

func (r *reconciliation) revoke(ctx context.Context) error {
	_, err := r.Management.Revoke(ctx, r.machine.Spec.ClusterID, func(g management.Grant) bool { return g.MachineID == r.machine.Spec.ID })
	return err
}
