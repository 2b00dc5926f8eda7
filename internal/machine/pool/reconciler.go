// Package pool reconciles NodePools: it creates and deletes Machines, and waits for consent before a volume is lost.
package pool

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// Config is what a Reconciler depends on.
type Config struct {
	Management *management.Client
	Volumes    *volume.Manager
	// EnsureRouter creates the router that a cluster's local machines plug into.
	EnsureRouter func(ctx context.Context, clusterID string, nodes netip.Prefix) error
}

// Reconciler reconciles NodePools. The Machine reconciler runs the machines.
type Reconciler struct {
	Config
	// clusters is locked, by namespace and name, so that nothing is created for a cluster after RemoveAll has begun.
	clusters keymutex.KeyMutex
}

// New returns a Reconciler.
func New(config Config) *Reconciler { return &Reconciler{config, keymutex.NewHashed(256)} }

func (r *Reconciler) lock(cluster client.ObjectKey) (unlock func()) {
	r.clusters.LockKey(cluster.String())
	return func() { _ = r.clusters.UnlockKey(cluster.String()) } // It never fails.
}

// routerCheckInterval is how soon a router that was killed comes back.
const routerCheckInterval = 2 * time.Second

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	p, c := &v1.NodePool{}, &v1.Cluster{}
	if err := r.Management.Get(ctx, req.NamespacedName, p); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	clusterKey := client.ObjectKey{Namespace: p.Namespace, Name: p.Spec.Cluster}
	defer r.lock(clusterKey)()
	if err := r.Management.Get(ctx, clusterKey, c); err != nil || !mayScale(c, p) {
		return reconcile.Result{}, client.IgnoreNotFound(err) // A change of the Cluster brings the next reconciliation.
	}
	ctx, done := r.Management.TrackWork(ctx, c.Status.ID)
	defer done()

	machines, err := r.Management.Machines(ctx, c.Status.ID)
	if err != nil {
		return reconcile.Result{}, err
	}
	withheld, scaleErr := r.scale(ctx, c, machines)
	if ctx.Err() != nil {
		return reconcile.Result{}, nil
	}
	before := p.DeepCopy()
	p.Status.ObservedGeneration = p.Generation
	p.Status.ClusterGeneration = c.Status.AcceptedGeneration
	p.Status.Nodes = CountLocal(machines)
	condition.Set(&p.Status.Conditions, p.Generation, "it has the wanted number of machines", scaledCondition(c, p, withheld, scaleErr))
	if !equality.Semantic.DeepEqual(before.Status, p.Status) {
		if err := r.Management.Status().Patch(ctx, p, client.MergeFrom(before)); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	if scaleErr != nil || p.Spec.Nodes+p.Status.Nodes == 0 {
		return reconcile.Result{}, scaleErr
	}
	return reconcile.Result{RequeueAfter: routerCheckInterval}, nil
}

// mayScale reports whether p is the built-in pool of a running cluster, and agrees with its accepted spec.
// So a pool never acts on a consent that is older than its size, or on anyone's edit of its spec.
func mayScale(c *v1.Cluster, p *v1.NodePool) bool {
	return c.DeletionTimestamp == nil && !c.Status.Stopped && c.Status.Accepted != nil &&
		p.Name == builtInName(c) && p.Spec == builtInSpec(c)
}

func scaledCondition(c *v1.Cluster, p *v1.NodePool, withheld loss.Volumes, scaleErr error) condition.Step {
	const kind = v1.ConditionScaled
	count := fmt.Sprintf("%d of %d machines exist", p.Status.Nodes, p.Spec.Nodes)
	switch {
	case len(withheld) > 0:
		message := withheld.WaitingMessage(c)
		if p.Status.Nodes > p.Spec.Nodes {
			message += " (to keep the nodes instead, scale the cluster back up)"
		}
		return condition.Stalled(kind, v1.ReasonHoldsVolumes, message)
	case scaleErr != nil:
		return condition.Pending(kind, v1.ReasonCannotScale, scaleErr.Error())
	case p.Status.Nodes != p.Spec.Nodes:
		return condition.Pending(kind, v1.ReasonWaiting, count)
	}
	return condition.Done(kind, v1.ReasonReady, count)
}
