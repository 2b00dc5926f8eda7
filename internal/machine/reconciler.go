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
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/volume/loss"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// startupGrace is how long a new service may take to connect to a cluster before its machines lose Ready.
const startupGrace = 5 * time.Second

// Config is what a Reconciler depends on.
type Config struct {
	Management *management.Client
	// Driver is nil where there can be no local machines.
	Driver         Driver
	ClusterClients *clusterclient.Pool
	Volumes        *volume.Manager
	Clock          clock.PassiveClock
	// NewToken creates a join token for a local machine.
	NewToken func(expires time.Time) jointoken.Token
}

// Reconciler reconciles Machines.
type Reconciler struct {
	Config
	// admissionClockStart is since when the service has run and the disk has had room. Earlier time counts against no machine.
	admissionClockStart atomic.Pointer[time.Time]
	// draining is locked by cluster id, so that each drain sees what the others have evicted.
	draining keymutex.KeyMutex
}

// New returns a Reconciler.
func New(config Config) *Reconciler {
	return &Reconciler{Config: config, draining: keymutex.NewHashed(256)}
}

// reconciliation is one call of Reconcile.
type reconciliation struct {
	*Reconciler
	machine *v1.Machine
	saved   v1.MachineStatus
	cluster *v1.Cluster           // nil if the Cluster is being deleted, or no longer exists
	deleted *v1.Cluster           // set instead while it is being deleted
	inside  *clusterclient.Client // nil until the cluster's API server has served
	// withheld are the volumes that keep a deleted machine from being removed.
	withheld loss.Volumes
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	r.admissionClockStart.CompareAndSwap(nil, new(r.Clock.Now()))
	m := &v1.Machine{}
	if err := r.Management.Get(ctx, req.NamespacedName, m); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	this := &reconciliation{Reconciler: r, machine: m, saved: *m.Status.DeepCopy()}
	if err := this.run(ctx); err != nil && !management.IsStale(err) {
		return reconcile.Result{}, err
	}
	next := condition.NextCheck(m.Status.Conditions, time.Now())
	if u := m.Status.Upgrade; u != nil {
		next = min(next, max(r.Clock.Since(u.Since.Time)/30, 250*time.Millisecond)) // Users' pods are not watched.
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

func (r *reconciliation) run(ctx context.Context) error {
	m := r.machine
	c, err := r.Management.Cluster(ctx, m.Spec.ClusterID)
	if err != nil && !errors.Is(err, management.ErrNotFound) {
		return err
	}
	if err == nil && c.DeletionTimestamp == nil && c.Namespace == m.Namespace {
		if c.Status.Accepted == nil {
			return nil // The cache is behind.
		}
		var done func()
		ctx, done = r.Management.TrackWork(ctx, c.Status.ID, m.Spec.ID)
		defer done()
		r.cluster = c
		if g := r.ClusterClients.Get(c.Status.ID); g != nil && g.Synced() {
			r.inside = g
		}
	} else if err == nil && c.Namespace == m.Namespace {
		r.deleted = c
	}
	if m.DeletionTimestamp != nil && r.cluster != nil {
		held, err := r.Volumes.Blocking(ctx, m)
		if err != nil {
			return err
		}
		// A user finds the names for the consent in the Volume objects, which a cluster from an older wetdock may lack.
		r.withheld = held.WithoutConsent(r.cluster)
		if len(r.withheld) > 0 {
			if err := r.Volumes.Register(ctx, m); err != nil {
				return err
			}
		}
	}
	isLocal, admitted := m.Spec.Type == v1.MachineLocal, m.Status.AdmittedAt != nil
	switch {
	case m.DeletionTimestamp != nil && len(r.withheld) == 0:
		return r.remove(ctx)
	case isLocal && r.Driver == nil:
		return r.Management.DeleteMachine(ctx, m, true)
	case m.DeletionTimestamp == nil && controllerutil.AddFinalizer(m, v1.Finalizer):
		return r.Management.Update(ctx, m)
	case r.cluster != nil && r.cluster.Status.Stopped:
		return r.stop(ctx)
	case r.cluster == nil, !isLocal && !admitted && r.Clock.Since(m.CreationTimestamp.Time) > admissionTimeout:
		return r.Management.DeleteMachine(ctx, m, false)
	}
	var instance Instance
	if isLocal {
		instance = r.Driver.Inspect(r.cluster, m)
	}
	if admitted && instance.MissingFiles != "" {
		m.Status.Tunnel, m.Status.ClusterGeneration = nil, r.cluster.Status.AcceptedGeneration
		return r.report(ctx, filesMissing(m, instance.MissingFiles)...)
	}
	r.pinVersion()
	observed := r.converge(ctx, instance)
	if r.inside == nil && observed.Problem == "" && condition.Of(m.Status.Conditions, v1.ConditionReady).LastDone() &&
		r.Clock.Since(*r.admissionClockStart.Load()) < startupGrace {
		return nil
	}
	m.Status.Tunnel = tunnelStatus(m.Status.Tunnel, observed.Tunnel, r.Clock.Now())
	m.Status.ClusterGeneration = r.cluster.Status.AcceptedGeneration
	checks := conditionsOf(observed)
	if err := r.upgrade(ctx, observed.Node, checks); management.IsStale(err) {
		return err
	} else if err != nil && m.Status.Upgrade != nil {
		r.waitFor(err.Error(), readyTimeout)
	} else if err != nil {
		checks = append(checks, condition.Pending(v1.ConditionReady, v1.ReasonUpgradeFailed, "its upgrade cannot begin: "+err.Error()))
	}
	return r.report(ctx, checks...)
}

func (r *reconciliation) converge(ctx context.Context, instance Instance) observation {
	m := r.machine
	observed := observation{Cluster: r.cluster, NodeName: m.Spec.NodeName, Problem: m.Status.Agent.Problem}
	failingProgram := m.Status.Agent.FailingProgram
	if m.Spec.Type == v1.MachineLocal {
		waitsFor, err := r.awaitRestartTurn(ctx, instance)
		observed.RestartsAfter = waitsFor
		if err := cmp.Or(r.ensureLocal(ctx, instance, err == nil && waitsFor == ""), err); err != nil {
			observed.Problem, failingProgram = err.Error(), ""
			if failure, ok := errors.AsType[*supervise.Failure](err); ok {
				failingProgram = failure.Name
			}
		}
	}
	m.Status.FailingProgram = failingProgram
	observed.Status = m.Status
	if r.inside != nil {
		r.observe(ctx, &observed)
	}
	return observed
}

func (r *reconciliation) report(ctx context.Context, steps ...condition.Step) error {
	m := r.machine
	if len(r.withheld) > 0 && (!r.cluster.Status.Stopped || r.cluster.Status.Operation() == nil) { // A stop waits for the reason Stopped.
		steps = append([]condition.Step{condition.Stalled(v1.ConditionReady, v1.ReasonHoldsVolumes, r.withheld.WaitingMessage(r.cluster))}, steps...)
	}
	condition.Set(&m.Status.Conditions, m.Generation, "the node is ready, and the control plane reaches it", steps...)
	m.Status.ObservedGeneration = m.Generation
	if now := condition.Of(m.Status.Conditions, v1.ConditionReady); now != condition.Of(r.saved.Conditions, v1.ConditionReady) && ctx.Err() == nil {
		slog.Info("machine", "project", m.Namespace, "name", m.Name, "ready", now.Done, "message", now.Message)
	}
	return r.save(ctx)
}

func (r *reconciliation) save(ctx context.Context) error {
	if equality.Semantic.DeepEqual(r.saved, r.machine.Status) {
		return nil
	}
	if err := r.Management.Status().Update(ctx, r.machine); err != nil {
		return err
	}
	r.saved = *r.machine.Status.DeepCopy()
	return nil
}
