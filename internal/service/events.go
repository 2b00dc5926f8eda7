package service

import (
	"context"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// events passes each change on to whoever depends on it. They only hasten things: every pass also comes by the clock.
type events struct {
	ctx                           context.Context
	records                       *management.Records
	changes                       endpoint.Changes
	clusters, machines, balancers bell
}

func (e *events) clusterChanged(ctx context.Context, o client.Object) (machines []reconcile.Request) {
	id := o.(*v1.Cluster).Status.ID
	e.changes.Notify(id)
	all, _ := e.records.Machines(ctx, id)
	for i := range all {
		machines = append(machines, request(all[i].Namespace, all[i].Name))
	}
	return machines
}

func (e *events) machineChanged(_ context.Context, o client.Object) []reconcile.Request {
	m := o.(*v1.Machine)
	return []reconcile.Request{request(m.Namespace, m.Spec.Cluster)}
}

// asPeer passes only the changes that agents must hear of. Each costs a configuration for every one of them.
var asPeer = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1.Machine), e.ObjectNew.(*v1.Machine)
	return before.Spec != after.Spec || before.Status.Rotation != after.Status.Rotation || before.Status.Version != "" && before.Status.Version != after.Status.Version ||
		!slices.Equal(before.Status.Agent.Endpoints, after.Status.Agent.Endpoints)
}}

func (e *events) peerChanged(_ context.Context, o client.Object) []reconcile.Request {
	e.changes.Notify(o.(*v1.Machine).Spec.ClusterID)
	return nil
}

func (e *events) guestChanged(clusterID string, o client.Object) {
	c, err := e.records.Cluster(e.ctx, clusterID)
	if err != nil {
		return
	}
	switch o.(type) {
	case *corev1.Node:
		e.machines.ring(request(c.Namespace, v1.MachineName(c.Name, o.GetName())))
		e.balancers.ring(request(c.Namespace, c.Name))
	case *corev1.Service:
		e.balancers.ring(request(c.Namespace, c.Name))
	default:
		e.clusters.ring(request(c.Namespace, c.Name))
	}
}

func (e *events) planeChanged(id string) {
	if c, err := e.records.Cluster(e.ctx, id); err == nil {
		e.clusters.ring(request(c.Namespace, c.Name))
	}
}

func request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// bell is a source that others ring by hand, and that never blocks them.
type bell struct{ queue atomic.Pointer[queue] }

func (b *bell) Start(_ context.Context, q queue) error {
	b.queue.Store(&q)
	return nil
}

func (b *bell) ring(req reconcile.Request) {
	if q := b.queue.Load(); q != nil {
		(*q).Add(req)
	}
}
