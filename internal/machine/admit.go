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
	// admissionTime is the life of a local machine's token, and how long a join that broke off holds its name.
	admissionTime = 10 * time.Minute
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

// nextAttempt counts an attempt that has run out of time, and forgets all once the machine is admitted
// or the spec has changed. No time counts before fair.
func nextAttempt(m *v1.Machine, c *v1.Cluster, fair, now time.Time) (next *v1.Attempts, failed bool) {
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
	if now.Sub(slices.MaxFunc([]time.Time{old.Since.Time, fair}, time.Time.Compare)) <= limit {
		return m.Status.Attempts, false
	}
	return &v1.Attempts{Failed: old.Failed + 1, Since: metav1.NewTime(now)}, true
}

func givenUp(a *v1.Attempts) bool { return a != nil && a.Failed >= maxAttempts }

// ensureLocal runs the sandbox, with a token in it for as long as the machine has no identity.
// It returns what is wrong with the machine.
func (p *pass) ensureLocal(ctx context.Context, mayRestart bool) error {
	m := p.machine
	full := disk.CheckRoom(string(p.Driver.Disk()))
	if full != nil {
		p.fair.Store(new(p.Clock.Now()))
	}
	var failed bool
	m.Status.Attempts, failed = nextAttempt(m, p.cluster, *p.fair.Load(), p.Clock.Now())
	m.Status.ClusterGeneration = p.cluster.Status.AcceptedGeneration
	if failed {
		m.Status.Attempts.Cause = condition.Of(m.Status.Conditions, v1.ConditionAdmitted).Message
		if words := p.Driver.Complaint(ctx, m.Spec.ID); words != "" {
			m.Status.Attempts.Cause = "its agent says: " + words
		}
		slog.Warn("a machine was not admitted in time", "name", m.Name, "attempt", m.Status.Attempts.Failed, "cause", m.Status.Attempts.Cause)
		// This conflicts if the machine has just been admitted after all.
		if err := p.save(ctx); err != nil {
			m.Status.Attempts = p.saved.Attempts
			return err
		}
	}
	if failed || givenUp(m.Status.Attempts) {
		if err := p.scrap(ctx); err != nil || givenUp(m.Status.Attempts) {
			return err
		}
	}
	var programs []supervise.Status
	// On a full disk this fails, and a machine that runs must go on being tended.
	ownerErr := p.Driver.Disk().SetOwner(m.Spec.ID, volume.OwnerOf(m))
	err := p.keepToken(ctx)
	if err == nil {
		err = startStep.RunIf(m.Status.AdmittedAt == nil, func() (err error) {
			programs, err = p.Driver.EnsureMachine(ctx, p.cluster, m, mayRestart)
			return err
		})
	}
	if fault := supervise.Fault(programs); err == nil && fault != "" {
		err = errors.New(fault)
	}
	return cmp.Or(full, err, ownerErr)
}

func (p *pass) keepToken(ctx context.Context) error {
	m := p.machine
	t, unreadable := p.Driver.Token(m.Spec.ID)
	if m.Status.Reenrolling = m.Status.AdmittedAt != nil && p.Driver.LostIdentity(m.Spec.ID); m.Status.AdmittedAt != nil && !m.Status.Reenrolling {
		return errors.Join(p.revoke(ctx), removeTokenStep.RunIf(unreadable == nil, func() error { return p.Driver.RemoveToken(m.Spec.ID) }))
	}
	if unreadable == nil && p.Clock.Now().Before(t.Expires) {
		return nil
	}
	t = p.NewToken(p.Clock.Now().Add(admissionTime))
	if err := saveTokenStep.Run(func() error { return p.Records.SaveToken(ctx, t, m.Spec.ClusterID, m.Spec.ID) }); err != nil {
		return fmt.Errorf("record its token: %w", err)
	}
	return putTokenStep.Run(func() error { return p.Driver.PutToken(m.Spec.ID, t) })
}

// scrap leaves nothing of a local machine but its record, and the volumes that are not in erase.
func (p *pass) scrap(ctx context.Context, erase ...string) error {
	return errors.Join(p.Driver.RemoveMachine(ctx, p.machine.Spec.ID, erase...), p.revoke(ctx))
}

func (p *pass) revoke(ctx context.Context) error {
	_, err := p.Records.Revoke(ctx, p.machine.Spec.ClusterID, func(g management.Grant) bool { return g.MachineID == p.machine.Spec.ID })
	return err
}
