// Package machine runs a Machine's life: its sandbox if it is local, its Node, its proofs and its removal.
package machine

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/condition"
	"github.com/wetdock/wetdock/internal/guest"
	"github.com/wetdock/wetdock/internal/machine/local"
	"github.com/wetdock/wetdock/internal/records"
	"github.com/wetdock/wetdock/internal/supervise"
	"github.com/wetdock/wetdock/internal/token"
)

// admissionTime is the life of a local machine's token, and how long a join that broke off holds its name.
const admissionTime = 10 * time.Minute

// Reconciler makes machines what their records say, and proves it.
type Reconciler struct {
	Records *records.Records
	Host    *local.Host
	Guests  *guest.Pool
	// NewToken makes a token for a local machine.
	NewToken func(expires time.Time) token.Token
}

// pass is one reconciliation of one machine.
type pass struct {
	*Reconciler
	machine *v1.Machine
	cluster *v1.Cluster  // nil once that is gone or going
	guest   *guest.Guest // nil until the cluster's API has served
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	m := &v1.Machine{}
	if err := r.Records.Get(ctx, req.NamespacedName, m); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{Reconciler: r, machine: m}
	// A conflict means that the cache was behind, and its next event is on the way.
	if err := p.run(ctx); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: condition.NextCheck(m.Status.Conditions, time.Now())}, nil
}

func (p *pass) run(ctx context.Context) error {
	m := p.machine
	c, err := p.Records.Cluster(ctx, m.Spec.ClusterID)
	if err != nil && !errors.Is(err, records.ErrGone) {
		return err
	}
	if err == nil && c.DeletionTimestamp == nil && c.Namespace == m.Namespace {
		if c.Status.Accepted == nil {
			return nil // The cache is behind.
		}
		p.cluster = c
		if g := p.Guests.Get(c.Status.ID); g != nil && g.Synced() {
			p.guest = g
		}
	}
	abandoned := m.Spec.Type == v1.MachineJoined && m.Status.AdmittedAt == nil && time.Since(m.CreationTimestamp.Time) > admissionTime
	switch {
	case m.DeletionTimestamp != nil:
		return p.remove(ctx)
	case p.cluster == nil || abandoned:
		return p.Records.Delete(ctx, m)
	}
	saved := m.Status.DeepCopy()
	return p.report(ctx, saved, p.converge(ctx)...)
}

func (p *pass) converge(ctx context.Context) []condition.Step {
	m := p.machine
	seen := observation{Status: m.Status, Cluster: p.cluster, Problem: m.Status.Agent.Problem}
	if m.Spec.Type == v1.MachineLocal {
		if err := p.ensureLocal(ctx); err != nil {
			seen.Problem = err.Error()
		}
	}
	if p.guest != nil {
		p.observe(ctx, &seen)
	}
	steps := judge(seen)
	m.Status.Tunnel = tunnelStatus(m.Status.Tunnel, seen.Tunnel, time.Now())
	m.Status.ClusterGeneration = p.cluster.Status.AcceptedGeneration
	return steps
}

// ensureLocal runs the sandbox, with a token in it until the machine is admitted and none afterwards.
func (p *pass) ensureLocal(ctx context.Context) error {
	m := p.machine
	own := func(g records.Grant) bool { return g.MachineID == m.Spec.ID }
	if m.Status.AdmittedAt != nil {
		if _, err := p.Records.Revoke(ctx, m.Spec.ClusterID, own); err != nil {
			return err
		}
		if err := p.Host.RemoveToken(m.Spec.ID); err != nil {
			return err
		}
	} else if t, err := p.Host.Token(m.Spec.ID); err != nil || time.Now().After(t.Expires) {
		t = p.NewToken(time.Now().Add(admissionTime))
		if err := p.Records.SaveToken(ctx, t, m.Spec.ClusterID, m.Spec.ID); err != nil {
			return err
		}
		if err := p.Host.PutToken(m.Spec.ID, t); err != nil {
			return err
		}
	}
	programs, err := p.Host.EnsureMachine(ctx, p.cluster, m)
	if fault := supervise.Fault(programs); err == nil && fault != "" {
		return errors.New(fault)
	}
	return err
}

func (p *pass) report(ctx context.Context, saved *v1.MachineStatus, steps ...condition.Step) error {
	m := p.machine
	condition.Set(&m.Status.Conditions, m.Generation, "the node is ready, and the control plane reaches it", steps...)
	m.Status.ObservedGeneration = m.Generation
	if equality.Semantic.DeepEqual(*saved, m.Status) {
		return nil
	}
	if now := condition.Of(m.Status.Conditions, v1.ConditionReady); now != condition.Of(saved.Conditions, v1.ConditionReady) {
		slog.Info("machine", "project", m.Namespace, "name", m.Name, "ready", now.Done, "message", now.Message)
	}
	return p.Records.Status().Update(ctx, m)
}
