package loadbalancer

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/keymutex"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/edge"
)

// The steps, in order. A Service gets its address only once the address works, and keeps its finalizer until the address is closed.
var (
	releaseStep         = crashpoint.Declare("balancer", "release-address")
	deleteObjectStep    = crashpoint.Declare("balancer", "delete-record")
	writeObjectStep     = crashpoint.Declare("balancer", "record")
	routerStep          = crashpoint.Declare("balancer", "router")
	edgeStep            = crashpoint.Declare("balancer", "edge")
	addFinalizerStep    = crashpoint.Declare("balancer", "add-finalizer")
	publishStep         = crashpoint.Declare("balancer", "publish")
	removeFinalizerStep = crashpoint.Declare("balancer", "remove-finalizer")
)

// Routers creates and finds the clusters' routers.
type Routers interface {
	EnsureRouter(ctx context.Context, clusterID string, nodes netip.Prefix) error
	// Balancing returns the control interface of a router's data plane.
	Balancing(clusterID string) dataplane.Control
	// FrontDoor returns the address at which routers reach the service.
	FrontDoor() string
}

// Config is what load balancers need from the service.
type Config struct {
	Management     *management.Client
	NodeRanges     *management.NodeRanges
	ClusterClients *clusterclient.Pool
	Routers        Routers
	// SyncEdge returns once the edge has applied the cached objects.
	SyncEdge func(context.Context) error
	// Survey inspects the edge's host. It needs to list listeners only if one of the host's addresses is in a pool.
	Survey func(ctx context.Context, pooled []netipx.IPRange) (edge.Host, error)

	ServiceCA       pki.Authority
	CertificateLife time.Duration
	Network         netip.Prefix
	// Advertised is the address at which others reach the host, and Main is the address on the link of its default
	// route. If a pool holds only Advertised and the host lacks that address, the host is behind one-to-one NAT.
	Advertised, Main netip.Addr
}

// Reconciler reconciles the load balancers of one cluster at a time. Its requests name Clusters.
type Reconciler struct {
	Config
	// clusterLocks keeps a reconciliation from creating anything for a cluster that Close has cleaned up. Lock it before
	// allocationMu.
	clusterLocks keymutex.KeyMutex
	// allocationMu is held from reading the claims until the cache shows the new ones. No cluster's API is called while it is held.
	allocationMu sync.Mutex
}

// New creates a Reconciler.
func New(config Config) *Reconciler {
	return &Reconciler{Config: config, clusterLocks: keymutex.NewHashed(256)}
}

// reconciliation is the state of one Reconcile call for one cluster.
type reconciliation struct {
	*Reconciler
	cluster       *v1.Cluster
	ranges        management.Ranges
	clusterClient *clusterclient.Client // nil while the cluster cannot be read; its load balancers then stay as they are

	services []*corev1.Service
	outcomes []outcome
	changed  bool // whether a LoadBalancer object was written or deleted
	// The errors from applying the LoadBalancer objects.
	routerErr, edgeErr error
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	p := &reconciliation{Reconciler: r}
	err := p.converge(ctx, req.NamespacedName)
	if err != nil || p.cluster == nil {
		return reconcile.Result{}, err
	}
	if err := errors.Join(p.publish(ctx), p.routerErr, p.edgeErr); err != nil {
		return reconcile.Result{}, err
	}
	if p.cluster.Status.Stopped || p.clusterClient != nil && len(p.outcomes) == 0 {
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	}
	// No event reports that a listener on the host, or a router, has started or stopped.
	return reconcile.Result{RequeueAfter: 2 * time.Second}, nil
}

// converge makes the LoadBalancer objects, and then the kernel, match the Services. It leaves p.cluster nil if there is
// no cluster to serve.
func (p *reconciliation) converge(ctx context.Context, key client.ObjectKey) error {
	p.clusterLocks.LockKey(key.String())
	defer func() { _ = p.clusterLocks.UnlockKey(key.String()) }() // It never fails.
	c := &v1.Cluster{}
	if err := client.IgnoreNotFound(p.Management.Get(ctx, key, c)); err != nil {
		return err
	}
	if c.DeletionTimestamp != nil && slices.Contains(c.Finalizers, v1.Finalizer) &&
		meta.FindStatusCondition(c.Status.Conditions, v1.ConditionLastBackup) == nil {
		return nil // The edge has closed the load balancers. The cluster's last backup reads their objects, and Close deletes them.
	}
	ranges, err := management.RangesOf(c)
	if err != nil || c.DeletionTimestamp != nil {
		return p.deleteAll(ctx, p.Management, key)
	}
	p.cluster, p.ranges = c, ranges
	if g := p.ClusterClients.Get(c.Status.ID); g != nil && g.Synced() {
		p.clusterClient, p.services = g, g.Services()
		if err := p.syncObjects(ctx); err != nil {
			return err
		}
	}
	// A Service whose status is out of date may be waiting for a change that an earlier reconciliation left half done.
	unsettled := p.changed || slices.ContainsFunc(p.outcomes, outcome.needsStatusUpdate) || slices.ContainsFunc(p.services, needsCleanup)
	p.routerErr = routerStep.RunIf(unsettled, func() error { return p.applyRouter(ctx) })
	if unsettled {
		p.edgeErr = edgeStep.Run(func() error { return p.SyncEdge(ctx) })
	}
	return nil
}

// Close closes the load balancers of a cluster that is being deleted, and releases their addresses.
// It does not need the cluster's API, and is safe to repeat.
func (r *Reconciler) Close(ctx context.Context, c *v1.Cluster) error {
	key := client.ObjectKeyFromObject(c)
	r.clusterLocks.LockKey(key.String())
	defer func() { _ = r.clusterLocks.UnlockKey(key.String()) }()
	if err := r.deleteAll(ctx, r.Management.APIReader, key); err != nil {
		return err
	}
	// The garbage collector would delete the cluster's own rules too, but only after the Cluster object is deleted.
	var rules v1.FirewallRuleList
	err := r.Management.APIReader.List(ctx, &rules, client.InNamespace(c.Namespace))
	for i := range rules.Items {
		if rule := &rules.Items[i]; slices.ContainsFunc(rule.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == c.UID }) {
			err = errors.Join(err, client.IgnoreNotFound(r.Management.Delete(ctx, rule)))
		}
	}
	return err
}

func (r *Reconciler) deleteAll(ctx context.Context, from client.Reader, key client.ObjectKey) error {
	all, err := loadBalancersOf(ctx, from, key)
	if err != nil || len(all) == 0 {
		return err
	}
	// The edge opens nothing for a deleted or terminating cluster, so the addresses are closed before they are released.
	errEdge := r.SyncEdge(ctx)
	r.allocationMu.Lock()
	defer r.allocationMu.Unlock()
	return errors.Join(r.write(ctx, nil, oldestFirst(all)), errEdge)
}

// loadBalancersOf lists a cluster's LoadBalancer objects, including those of an earlier cluster with the same name.
func loadBalancersOf(ctx context.Context, from client.Reader, cluster client.ObjectKey) ([]v1.LoadBalancer, error) {
	var list v1.LoadBalancerList
	err := from.List(ctx, &list, client.InNamespace(cluster.Namespace), noDeepCopy)
	return slices.DeleteFunc(list.Items, func(lb v1.LoadBalancer) bool { return lb.Spec.Cluster != cluster.Name }), err
}
