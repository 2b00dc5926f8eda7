package service

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/loadbalancer"
)

// addBalancers sets up the controllers of the edge, the address pools and the load balancers. config says where the edge is.
func (s *service) addBalancers(p *parts, config loadbalancer.Config) (*loadbalancer.Reconciler, error) {
	config.Records, config.Guests, config.ServiceCA, config.CertificateLife, config.Network = p.records, p.guests, s.keys.ServiceCA, s.CertificateLife, s.Network
	balancers, mgr, e := loadbalancer.New(config), p.mgr, p.events
	// By the clock too, since someone may flush the rules.
	host := reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: 2 * time.Second}, config.SyncEdge(ctx)
	})
	var (
		whole       = handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return theHost })
		itsCluster  = handler.EnqueueRequestsFromMapFunc(e.balancerChanged)
		allClusters = handler.EnqueueRequestsFromMapFunc(e.poolChanged)
		newSpec     = builder.WithPredicates(predicate.GenerationChangedPredicate{})
		newNote     = builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
	)
	return balancers, errors.Join(
		builder.ControllerManagedBy(mgr).WithOptions(p.workers).Named("host").WatchesRawSource(atStart).
			Watches(&v1.Cluster{}, whole).Watches(&v1.AddressPool{}, whole, builder.WithPredicates(asOffer)).
			Watches(&v1.FirewallRule{}, whole).Complete(host),
		builder.ControllerManagedBy(mgr).WithOptions(p.workers).Named("pools").
			Watches(&v1.AddressPool{}, whole, newSpec).Watches(&v1.LoadBalancer{}, whole, newSpec).
			Complete(reconcile.Func(balancers.ReconcilePools)),
		builder.ControllerManagedBy(mgr).WithOptions(p.workers).Named("balancers").For(&v1.Cluster{}, newSpec).
			Watches(&v1.LoadBalancer{}, itsCluster, newSpec).Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(e.machineChanged), newNote).
			Watches(&v1.AddressPool{}, allClusters, builder.WithPredicates(asOffer)).Watches(&corev1.Namespace{}, allClusters, newNote).
			Watches(&v1.Project{}, allClusters, newSpec).
			WatchesRawSource(&e.balancers).Complete(balancers))
}

// asOffer passes the changes to what a pool offers, and not those to its use.
var asOffer = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1.AddressPool), e.ObjectNew.(*v1.AddressPool)
	return before.Generation != after.Generation || before.Status.Accepted != after.Status.Accepted || before.Status.LocalAddress != after.Status.LocalAddress
}}

// balancerChanged also wakes the agents, if joined machines guard its node ports.
func (e *events) balancerChanged(_ context.Context, o client.Object) []reconcile.Request {
	spec := &o.(*v1.LoadBalancer).Spec
	if len(spec.ClosedNodePorts) > 0 {
		e.changes.Notify(spec.ClusterID)
	}
	return []reconcile.Request{request(o.GetNamespace(), spec.Cluster)}
}

// poolChanged also wakes the agents, since joined machines guard the pools' addresses.
func (e *events) poolChanged(ctx context.Context, _ client.Object) (all []reconcile.Request) {
	var clusters v1.ClusterList
	_ = e.records.List(ctx, &clusters) // Every pass also comes by the clock.
	for i := range clusters.Items {
		e.changes.Notify(clusters.Items[i].Status.ID)
		all = append(all, request(clusters.Items[i].Namespace, clusters.Items[i].Name))
	}
	return all
}
