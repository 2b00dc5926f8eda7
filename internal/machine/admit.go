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
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

const (
	// admissionTimeout is the life of a local machine's token, and how long a join that broke off holds its name.
	admissionTimeout = 10 * time.Minute
	// A local machine gets this many attempts, each of this many seconds unless its Cluster says otherwise.
	maxAttempts           = 3
	defaultAttemptSeconds = 60
)

var saveTokenStep = crashpoint.Declare("machine", "save-token")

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
func (r *reconciliation) ensureLocal(ctx context.Context, instance Instance, mayRestart bool) error {
	m := r.machine
	if instance.Blocked != nil {
		r.admissionClockStart.Store(new(r.Clock.Now()))
	}
	var failed bool
	m.Status.Attempts, failed = nextAttempt(m, r.cluster, *r.admissionClockStart.Load(), r.Clock.Now())
	m.Status.ClusterGeneration = r.cluster.Status.AcceptedGeneration
	if failed {
		m.Status.Attempts.Cause = condition.Of(m.Status.Conditions, v1.ConditionAdmitted).Message
		if instance.AgentError != "" {
			m.Status.Attempts.Cause = "its agent says: " + instance.AgentError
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
	options := EnsureOptions{MayRestart: mayRestart, Bootstrap: r.createToken}
	m.Status.Reenrolling = m.Status.AdmittedAt != nil && instance.NeedsToken
	var revokeErr error
	if m.Status.AdmittedAt != nil && !m.Status.Reenrolling {
		options.Bootstrap = nil
		revokeErr = r.revoke(ctx)
	}
	return cmp.Or(instance.Blocked, r.Driver.Ensure(ctx, r.cluster, m, options), revokeErr)
}

func (r *reconciliation) createToken(ctx context.Context) (jointoken.Token, error) {
	t, m := r.NewToken(r.Clock.Now().Add(admissionTimeout)), r.machine.Spec
	if err := saveTokenStep.Run(func() error { return r.Management.SaveToken(ctx, t, m.ClusterID, m.ID) }); err != nil {
		return t, fmt.Errorf("save its token: %w", err)
	}
	return t, nil
}

// removeFromDriver deletes all of a local machine but its object, and the volumes that are not in erase.
func (r *reconciliation) removeFromDriver(ctx context.Context, erase ...string) error {
	return errors.Join(r.Driver.Remove(ctx, r.machine, erase...), r.revoke(ctx))
}

func (r *reconciliation) revoke(ctx context.Context) error {
	_, err := r.Management.Revoke(ctx, r.machine.Spec.ClusterID, func(g management.Grant) bool { return g.MachineID == r.machine.Spec.ID })
	return err
}
