package service

import (
	"context"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/endpoint/agents"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Singleton maps every event to one request, for a controller that reconciles one thing, such as the edge.
var Singleton = enqueue(func(client.Object) reconcile.Request { return reconcile.Request{} })

func enqueue(requestFor func(client.Object) reconcile.Request) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{requestFor(o)}
	})
}

func request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// trigger is a source whose requests are added by hand. Adding one never blocks.
type trigger struct{ queue atomic.Pointer[queue] }

func (t *trigger) Start(_ context.Context, q queue) error {
	t.queue.Store(&q)
	return nil
}

func (t *trigger) add(req reconcile.Request) {
	if q := t.queue.Load(); q != nil {
		(*q).Add(req)
	}
}

// events passes each change on to whatever depends on it.
type events struct {
	ctx        context.Context
	management *management.Client

	agents                            agents.Changes
	clusters, machines, loadBalancers trigger
	// objectDeleted wakes gc.
	objectDeleted chan struct{}
}

// moreThanHealthChanged drops the updates of a Cluster that only sum up its parts' health. Otherwise one node's flap would
// cost a reconciliation of every machine, and a new configuration for every agent.
var moreThanHealthChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	withoutHealth := func(o client.Object) v1.Cluster {
		c := *o.(*v1.Cluster)
		c.ResourceVersion, c.ManagedFields = "", nil
		c.Status.Phase, c.Status.ReadyNodes = "", 0
		c.Status.Conditions = []metav1.Condition{{Reason: string(condition.Of(c.Status.Conditions, v1.ConditionControlPlaneReady).Reason)}}
		return c
	}
	return !equality.Semantic.DeepEqual(withoutHealth(e.ObjectOld), withoutHealth(e.ObjectNew))
}}

func (e *events) clusterChanged(ctx context.Context, o client.Object) (machines []reconcile.Request) {
	id := o.(*v1.Cluster).Status.ID
	e.agents.Notify(id)
	all, _ := e.management.Machines(ctx, id) // The cache fails only while it shuts down.
	for i := range all {
		machines = append(machines, request(all[i].Namespace, all[i].Name))
	}
	return machines
}

func clusterOfMachine(_ context.Context, o client.Object) []reconcile.Request {
	m := o.(*v1.Machine)
	return []reconcile.Request{request(m.Namespace, m.Spec.Cluster)}
}

// agentsMustHear passes only the changes of a Machine that agents need. Each one costs a new configuration for every agent.
var agentsMustHear = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1.Machine), e.ObjectNew.(*v1.Machine)
	return before.Spec != after.Spec || before.Status.Rotation != after.Status.Rotation ||
		before.Status.Version != "" && before.Status.Version != after.Status.Version ||
		!slices.Equal(before.Status.Agent.Endpoints, after.Status.Agent.Endpoints)
}}

func (e *events) peerChanged(_ context.Context, o client.Object) []reconcile.Request {
	e.agents.Notify(o.(*v1.Machine).Spec.ClusterID)
	return nil
}

// poolOfferChanged passes the changes to what a pool offers, and not those to its use.
var poolOfferChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	before, after := e.ObjectOld.(*v1.AddressPool), e.ObjectNew.(*v1.AddressPool)
	return before.Generation != after.Generation || before.Status.Accepted != after.Status.Accepted ||
		before.Status.LocalAddress != after.Status.LocalAddress
}}

// poolChanged also wakes the agents, since joined machines guard the pools' addresses.
func (e *events) poolChanged(ctx context.Context, _ client.Object) (all []reconcile.Request) {
	var clusters v1.ClusterList
	_ = e.management.List(ctx, &clusters) // The cache fails only while it shuts down.
	for i := range clusters.Items {
		e.agents.Notify(clusters.Items[i].Status.ID)
		all = append(all, request(clusters.Items[i].Namespace, clusters.Items[i].Name))
	}
	return all
}

// loadBalancerChanged also wakes the agents, if joined machines guard its node ports.
func (e *events) loadBalancerChanged(_ context.Context, o client.Object) []reconcile.Request {
	spec := &o.(*v1.LoadBalancer).Spec
	if len(spec.ClosedNodePorts) > 0 {
		e.agents.Notify(spec.ClusterID)
	}
	return []reconcile.Request{request(o.GetNamespace(), spec.Cluster)}
}

// clusterObjectChanged handles a change of an object inside a cluster.
func (e *events) clusterObjectChanged(clusterID string, o client.Object) {
	c, err := e.management.Cluster(e.ctx, clusterID)
	if err != nil {
		return
	}
	switch o.(type) {
	case *corev1.Node:
		e.machines.add(request(c.Namespace, v1.MachineName(c.Name, o.GetName())))
		e.loadBalancers.add(request(c.Namespace, c.Name))
	case *corev1.Service:
		e.loadBalancers.add(request(c.Namespace, c.Name))
	default:
		e.clusters.add(request(c.Namespace, c.Name))
	}
}

func (e *events) planeChanged(id string) {
	if c, err := e.management.Cluster(e.ctx, id); err == nil {
		e.clusters.add(request(c.Namespace, c.Name))
	}
}

// onDeletion interrupts the work for a Cluster or a Machine that is deleted, and wakes gc once the object is gone.
func (e *events) onDeletion() predicate.Funcs {
	interrupt := func(o client.Object) {
		if c, ok := o.(*v1.Cluster); ok {
			e.management.Interrupt(c.Status.ID)
		} else {
			e.management.Interrupt(o.(*v1.Machine).Spec.ID)
		}
	}
	return predicate.Funcs{
		UpdateFunc: func(update event.UpdateEvent) bool {
			if update.ObjectOld.GetDeletionTimestamp() == nil && update.ObjectNew.GetDeletionTimestamp() != nil {
				interrupt(update.ObjectNew)
			}
			return true
		},
		DeleteFunc: func(deletion event.DeleteEvent) bool {
			interrupt(deletion.Object)
			select {
			case e.objectDeleted <- struct{}{}: // Someone may have removed its finalizer.
			default:
			}
			return false
		},
	}
}
