package cluster

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/cluster/controlplane"
	"github.com/wetdock/wetdock/internal/cluster/etcdquota"
	"github.com/wetdock/wetdock/internal/cluster/operation"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/machine/pool"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
)

var (
	finalizerStep = crashpoint.Declare("create", "finalizer")
	readyStep     = crashpoint.Declare("create", "ready")
)

// Config is what a Reconciler depends on.
type Config struct {
	Management *management.Client
	NodeRanges *management.NodeRanges
	Validator  *validation.Validator
	Planes     *controlplane.Manager
	Etcd       *etcdquota.Enforcer
	Machines   *pool.Reconciler
	Operations *operation.Manager
	Artifacts  *artifacts.Manager
	Backups    *backup.Manager
	Volumes    *volume.Manager
	Clock      clock.PassiveClock
	// CloseLoadBalancers closes a cluster's load balancers, and releases their addresses.
	CloseLoadBalancers func(context.Context, *v1.Cluster) error
	// RemoveRouter deletes a cluster's router and its loaded images.
	RemoveRouter func(ctx context.Context, clusterID string, nodes netip.Prefix) error
}

// Reconciler reconciles Clusters.
type Reconciler struct {
	Config
	accepting sync.Mutex // held from checking the limits until the accepted spec is saved
}

// New returns a Reconciler.
func New(config Config) *Reconciler { return &Reconciler{Config: config} }

// reconciliation is one call of Reconcile. It implements operation.Reconciliation.
type reconciliation struct {
	*Reconciler
	cluster *v1.Cluster
	saved   v1.ClusterStatus
	// inside is the cluster's own client, once Converge has opened it.
	inside *clusterclient.Client
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	c := &v1.Cluster{}
	if err := r.Management.Get(ctx, req.NamespacedName, c); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	this := &reconciliation{Reconciler: r, cluster: c, saved: *c.Status.DeepCopy()}
	run := this.ensure
	if c.DeletionTimestamp != nil {
		run = this.remove
	}
	if err := run(ctx); err != nil && !management.IsStale(err) {
		return reconcile.Result{}, err
	}
	next := condition.NextCheck(c.Status.Conditions, time.Now())
	if op := c.Status.Operation(); op != nil && op.Outcome == v1.OutcomeRunning {
		next = min(next, max(r.Clock.Since(op.StepStarted.Time)/60, 100*time.Millisecond))
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

func (r *reconciliation) ensure(ctx context.Context) error {
	c := r.cluster
	if controllerutil.AddFinalizer(c, v1.Finalizer) {
		if err := finalizerStep.Run(func() error { return r.Management.Update(ctx, c) }); err != nil {
			return err
		}
	}
	if err := r.Machines.ExpireConsent(ctx, c); err != nil {
		return err
	}
	if c.Status.ID == "" {
		c.Status.ID = randomid.New() // It is saved with the accepted spec, before anything is created.
	}
	ctx, done := r.Management.TrackWork(ctx, c.Status.ID)
	defer done()
	accepted, err := r.accept(ctx)
	if err != nil {
		return err
	}
	steps := []condition.Step{accepted}
	if c.Status.Accepted != nil {
		checks, err := r.Operations.Advance(ctx, c, r)
		if err != nil {
			return err
		}
		steps = append(steps, checks...)
	}
	if err := r.Report(ctx, steps...); err != nil || c.Status.ComingUpgrade == nil {
		return err
	}
	r.Operations.PostEvents(ctx, c, &c.Status, r.inside) // An announcement is repeated while the status stays the same.
	return nil
}
