// Package machine runs a Machine's life: its sandbox if it is local, its Node, its proofs and its removal.
package machine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// settling is how long a new service gets to open its way into a cluster, before that counts against the machines.
const settling = 5 * time.Second

// Reconciler makes machines what their records say, and proves it.
type Reconciler struct {
	Records *management.Records
	// Driver is nil where there can be no local machines.
	Driver  Driver
	Clock   clock.PassiveClock
	Guests  *clusterclient.Pool
	Volumes *volume.Gate
	// NewToken makes a token for a local machine.
	NewToken func(expires time.Time) jointoken.Token

	// fair is since when machines have had a chance: the service has run, and the disk has had room.
	fair atomic.Pointer[time.Time]
}

// pass is one reconciliation of one machine.
type pass struct {
	*Reconciler
	machine *v1.Machine
	saved   v1.MachineStatus
	cluster *v1.Cluster          // nil once that is gone or going
	deleted *v1.Cluster          // set in its place while that is going
	guest   *clusterclient.Guest // nil until the cluster's API has served
	// withheld are the volumes for which the machine, which was deleted, waits.
	withheld loss.Volumes
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.fair.CompareAndSwap(nil, new(r.Clock.Now()))
	m := &v1.Machine{}
	if err := r.Records.Get(ctx, req.NamespacedName, m); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	p := &pass{Reconciler: r, machine: m, saved: *m.Status.DeepCopy()}
	if err := p.run(ctx); err != nil && !management.Overtaken(err) {
		return reconcile.Result{}, err
	}
	next := condition.NextCheck(m.Status.Conditions, time.Now())
	if u := m.Status.Upgrade; u != nil {
		next = min(next, max(p.Clock.Since(u.Since.Time)/30, 250*time.Millisecond)) // Users' pods are not watched.
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

func (p *pass) run(ctx context.Context) error {
	m := p.machine
	c, err := p.Records.Cluster(ctx, m.Spec.ClusterID)
	if err != nil && !errors.Is(err, management.ErrGone) {
		return err
	}
	if err == nil && c.DeletionTimestamp == nil && c.Namespace == m.Namespace {
		if c.Status.Accepted == nil {
			return nil // The cache is behind.
		}
		var done func()
		ctx, done = p.Records.Work(ctx, c.Status.ID, m.Spec.ID)
		defer done()
		p.cluster = c
		if g := p.Guests.Get(c.Status.ID); g != nil && g.Synced() {
			p.guest = g
		}
	} else if err == nil && c.Namespace == m.Namespace {
		p.deleted = c
	}
	if m.DeletionTimestamp != nil && p.cluster != nil {
		held, err := p.Volumes.Held(ctx, m)
		if err != nil {
			return err
		}
		// Whoever is to consent finds the names in the objects, and a cluster that has not run yet under this wetdock has none.
		if p.withheld = held.Withheld(p.cluster); len(p.withheld) > 0 {
			if err := p.Volumes.Record(ctx, m); err != nil {
				return err
			}
		}
	}
	isLocal, admitted := m.Spec.Type == v1.MachineLocal, m.Status.AdmittedAt != nil
	switch {
	case m.DeletionTimestamp != nil && len(p.withheld) == 0:
		return p.remove(ctx)
	case isLocal && p.Driver == nil:
		return p.Records.DeleteMachine(ctx, m, true)
	case m.DeletionTimestamp == nil && controllerutil.AddFinalizer(m, v1.Finalizer):
		return p.Records.Update(ctx, m)
	case p.cluster != nil && p.cluster.Status.Stopped:
		return p.stop(ctx)
	case p.cluster == nil, !isLocal && !admitted && p.Clock.Since(m.CreationTimestamp.Time) > admissionTime:
		return p.Records.DeleteMachine(ctx, m, false)
	case isLocal && admitted && !p.Driver.Disk().Exists(m.Spec.ID):
		m.Status.Tunnel, m.Status.ClusterGeneration = nil, p.cluster.Status.AcceptedGeneration
		return p.report(ctx, filesMissing(m, string(p.Driver.Disk()))...)
	}
	p.pinVersion()
	seen := p.converge(ctx)
	if p.guest == nil && seen.Problem == "" && condition.Of(m.Status.Conditions, v1.ConditionReady).LastDone() && p.Clock.Since(*p.fair.Load()) < settling {
		return nil
	}
	m.Status.Tunnel = tunnelStatus(m.Status.Tunnel, seen.Tunnel, p.Clock.Now())
	m.Status.ClusterGeneration = p.cluster.Status.AcceptedGeneration
	proofs := judge(seen)
	if err := p.upgrade(ctx, seen.Node, proofs); management.Overtaken(err) {
		return err
	} else if err != nil && m.Status.Upgrade != nil {
		p.await(err.Error(), proofPatience)
	}
	return p.report(ctx, proofs...)
}

func (p *pass) converge(ctx context.Context) observation {
	m := p.machine
	seen := observation{Cluster: p.cluster, NodeName: m.Spec.NodeName, Problem: m.Status.Agent.Problem}
	if m.Spec.Type == v1.MachineLocal {
		waitsFor, err := p.restartTurn(ctx)
		seen.RestartsAfter = waitsFor
		if err := cmp.Or(p.ensureLocal(ctx, err == nil && waitsFor == ""), err); err != nil {
			seen.Problem = err.Error()
		}
	}
	if seen.Status = m.Status; p.guest != nil {
		p.observe(ctx, &seen)
	}
	return seen
}

func (p *pass) report(ctx context.Context, steps ...condition.Step) error {
	m := p.machine
	if len(p.withheld) > 0 && (!p.cluster.Status.Stopped || p.cluster.Status.Operation() == nil) { // A stop waits for the reason Stopped.
		steps = append([]condition.Step{condition.Stalled(v1.ConditionReady, v1.ReasonHoldsVolumes, p.withheld.Waiting(p.cluster))}, steps...)
	}
	condition.Set(&m.Status.Conditions, m.Generation, "the node is ready, and the control plane reaches it", steps...)
	m.Status.ObservedGeneration = m.Generation
	if now := condition.Of(m.Status.Conditions, v1.ConditionReady); now != condition.Of(p.saved.Conditions, v1.ConditionReady) && ctx.Err() == nil {
		slog.Info("machine", "project", m.Namespace, "name", m.Name, "ready", now.Done, "message", now.Message)
	}
	return p.save(ctx)
}

func (p *pass) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(p.saved, p.machine.Status) {
		return nil
	}
	if err := p.Records.Status().Update(ctx, p.machine); err != nil {
		return err
	}
	p.saved = *p.machine.Status.DeepCopy()
	return nil
}
