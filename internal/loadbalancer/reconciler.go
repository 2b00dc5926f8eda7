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

// The steps, in their order. A Service learns its address only once that works, and keeps its finalizer until it no longer does.
var (
	releaseStep  = crashpoint.Declare("balancer", "release-address")
	forgetStep   = crashpoint.Declare("balancer", "delete-record")
	recordStep   = crashpoint.Declare("balancer", "record")
	routerStep   = crashpoint.Declare("balancer", "router")
	edgeStep     = crashpoint.Declare("balancer", "edge")
	finalizeStep = crashpoint.Declare("balancer", "add-finalizer")
	publishStep  = crashpoint.Declare("balancer", "publish")
	dismissStep  = crashpoint.Declare("balancer", "remove-finalizer")
)

// Routers makes and finds the clusters' routers.
type Routers interface {
	EnsureRouter(ctx context.Context, clusterID string, nodes netip.Prefix) error
	// Balancing is where a router's program takes its configuration.
	Balancing(clusterID string) dataplane.Control
	// FrontDoor is where routers reach the service.
	FrontDoor() string
}

// Config is what load balancers need of the service.
type Config struct {
	Records *management.Records
	Guests  *clusterclient.Pool
	Routers Routers
	// SyncEdge returns once the edge follows the cached records.
	SyncEdge func(context.Context) error
	// Survey looks at the edge's host. It need list listeners only if one of the host's addresses is pooled.
	Survey func(ctx context.Context, pooled []netipx.IPRange) (edge.Host, error)

	ServiceCA       pki.Authority
	CertificateLife time.Duration
	Network         netip.Prefix
	// Advertised is the address at which others reach the host, and Main the one on its default route's link.
	// If a pool holds just the first, and the host lacks it, the host is behind one-to-one NAT.
	Advertised, Main netip.Addr
}

// Reconciler keeps the load balancers of one cluster at a time. Its requests name Clusters.
type Reconciler struct {
	Config
	// clusters keeps a pass from making anything for a cluster that Close has dealt with. Take it before books.
	clusters keymutex.KeyMutex
	// books is held from reading the claims until the cache shows the new ones. No cluster is called meanwhile.
	books sync.Mutex
}

// New makes a Reconciler.
func New(config Config) *Reconciler {
	return &Reconciler{Config: config, clusters: keymutex.NewHashed(256)}
}

// pass is one reconciliation of one cluster.
type pass struct {
	*Reconciler
	cluster *v1.Cluster
	ranges  management.Ranges
	guest   *clusterclient.Guest // nil while the cluster cannot be read; its load balancers then stay as they are

	services []*corev1.Service
	outcomes []outcome
	changed  bool // a record
	// The failures to apply the records.
	routerErr, edgeErr error
}

// Reconcile implements reconcile.Reconciler.
func (r *Reconciler) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	p := &pass{Reconciler: r}
	err := p.act(ctx, req.NamespacedName)
	if err != nil || p.cluster == nil {
		return reconcile.Result{}, err
	}
	if err := errors.Join(p.publish(ctx), p.routerErr, p.edgeErr); err != nil {
		return reconcile.Result{}, err
	}
	if p.cluster.Status.Stopped || p.guest != nil && len(p.outcomes) == 0 {
		return reconcile.Result{RequeueAfter: time.Minute}, nil
	}
	// A listener on the host comes and goes with no event, and so does a router.
	return reconcile.Result{RequeueAfter: 2 * time.Second}, nil
}

// act makes the records, and then the kernel, follow the Services. It leaves p.cluster nil if there is none to serve.
func (p *pass) act(ctx context.Context, key client.ObjectKey) error {
	p.clusters.LockKey(key.String())
	defer func() { _ = p.clusters.UnlockKey(key.String()) }() // It never fails.
	c := &v1.Cluster{}
	if err := client.IgnoreNotFound(p.Records.Get(ctx, key, c)); err != nil {
		return err
	}
	if c.DeletionTimestamp != nil && slices.Contains(c.Finalizers, v1.Finalizer) && meta.FindStatusCondition(c.Status.Conditions, v1.ConditionLastBackup) == nil {
		return nil // The edge has closed them. The cluster's last backup reads their records, and Close drops those.
	}
	ranges, err := management.RangesOf(c)
	if err != nil || c.DeletionTimestamp != nil {
		return p.dropAll(ctx, p.Records, key)
	}
	p.cluster, p.ranges = c, ranges
	if g := p.Guests.Get(c.Status.ID); g != nil && g.Synced() {
		p.guest, p.services = g, g.Services()
		if err := p.record(ctx); err != nil {
			return err
		}
	}
	// Each Service that is not told the truth yet may be waiting for a change that an earlier pass left half done.
	unsettled := p.changed || slices.ContainsFunc(p.outcomes, outcome.untold) || slices.ContainsFunc(p.services, leftOver)
	p.routerErr = routerStep.RunIf(unsettled, func() error { return p.applyRouter(ctx) })
	if unsettled {
		p.edgeErr = edgeStep.Run(func() error { return p.SyncEdge(ctx) })
	}
	return nil
}

// Close closes the load balancers of a cluster that is being deleted, and releases their addresses.
// It needs nothing of the cluster, and can be repeated.
func (r *Reconciler) Close(ctx context.Context, c *v1.Cluster) error {
	key := client.ObjectKeyFromObject(c)
	r.clusters.LockKey(key.String())
	defer func() { _ = r.clusters.UnlockKey(key.String()) }()
	if err := r.dropAll(ctx, r.Records.Fresh, key); err != nil {
		return err
	}
	// The garbage collector would take the cluster's own rules too, but only after its record has gone.
	var rules v1.FirewallRuleList
	err := r.Records.Fresh.List(ctx, &rules, client.InNamespace(c.Namespace))
	for i := range rules.Items {
		if rule := &rules.Items[i]; slices.ContainsFunc(rule.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == c.UID }) {
			err = errors.Join(err, client.IgnoreNotFound(r.Records.Delete(ctx, rule)))
		}
	}
	return err
}

func (r *Reconciler) dropAll(ctx context.Context, from client.Reader, key client.ObjectKey) error {
	all, err := recordsOf(ctx, from, key)
	if err != nil || len(all) == 0 {
		return err
	}
	// The edge opens nothing for a cluster that is gone or going, so the addresses are closed before they are free.
	closed := r.SyncEdge(ctx)
	r.books.Lock()
	defer r.books.Unlock()
	return errors.Join(r.write(ctx, nil, oldestFirst(all)), closed)
}

// recordsOf also lists those of an earlier cluster of that name.
func recordsOf(ctx context.Context, from client.Reader, cluster client.ObjectKey) ([]v1.LoadBalancer, error) {
	var list v1.LoadBalancerList
	err := from.List(ctx, &list, client.InNamespace(cluster.Namespace), shared)
	return slices.DeleteFunc(list.Items, func(lb v1.LoadBalancer) bool { return lb.Spec.Cluster != cluster.Name }), err
}
