package service

import (
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/kube/fairqueue"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/service/gc"
)

const (
	// manyWorkers suits a controller that mostly waits for probes.
	manyWorkers = 32
	// workersPerCluster keeps a cluster with many machines and a slow API server from delaying other clusters' machines.
	workersPerCluster = 8
	backupWorkers     = 4
)

var specChanged = builder.WithPredicates(predicate.GenerationChangedPredicate{})

func (s *Service) addControllers(c *components) error {
	return errors.Join(
		s.addClusterControllers(c),
		s.addMachineControllers(c),
		s.addLoadBalancerControllers(c.loadBalancers),
		s.addBackupControllers(c.backups),
		s.addProjectController(c.projects),
		s.Manager.Add(c.findings),
		s.Go(
			func(ctx context.Context) error { return c.collector.Run(ctx, s.events.objectDeleted) },
			func(ctx context.Context) error { return gc.PruneLogins(ctx, c.logins, c.projects) },
			func(ctx context.Context) error { return gc.PruneBinaries(ctx, s.Management, s.Artifacts) },
		))
}

func (s *Service) addClusterControllers(c *components) error {
	e := s.events
	deletions := builder.WithPredicates(e.onDeletion())
	return errors.Join(
		s.Controller("cluster", manyWorkers).For(&v1.Cluster{}).Owns(&corev1.Secret{}).Owns(&v1.NodePool{}).
			Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(clusterOfMachine)).
			Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(e.peerChanged), builder.WithPredicates(agentsMustHear)).
			WatchesRawSource(&e.clusters).Complete(c.clusters),
		s.Controller("etcd", manyWorkers).For(&v1.Cluster{}, deletions).
			Watches(&v1.Machine{}, handler.Funcs{}, deletions).Complete(reconcile.Func(c.etcd.Defragment)))
}

func (s *Service) addMachineControllers(c *components) error {
	clusterOf := func(req reconcile.Request) string {
		cluster, _, _ := strings.Cut(req.Name, ".")
		return req.Namespace + "/" + cluster
	}
	itsVolumes := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		all, _ := s.Management.Volumes(ctx, o.(*v1.Machine).Spec.ID) // The cache fails only while it shuts down.
		for i := range all {
			requests = append(requests, request(all[i].Namespace, all[i].Name))
		}
		return requests
	})
	builtInPool := func(clusterName func(client.Object) string) handler.EventHandler {
		return enqueue(func(o client.Object) reconcile.Request {
			return request(o.GetNamespace(), v1.NodePoolName(clusterName(o), v1.BuiltInNodePool))
		})
	}
	deleting := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectNew.GetDeletionTimestamp() != nil }}
	return errors.Join(
		s.Controller("machine", manyWorkers).For(&v1.Machine{}).
			Watches(&v1.Cluster{}, handler.EnqueueRequestsFromMapFunc(s.events.clusterChanged), builder.WithPredicates(moreThanHealthChanged)).
			WatchesRawSource(&s.events.machines).Complete(fairqueue.Workers(workersPerCluster, clusterOf, c.machines)),
		s.Controller("nodepool", manyWorkers).For(&v1.NodePool{}, specChanged).
			Watches(&v1.Cluster{}, builtInPool(client.Object.GetName)).
			Watches(&v1.Machine{}, builtInPool(func(o client.Object) string { return o.(*v1.Machine).Spec.Cluster })).
			Watches(&v1.Volume{}, builtInPool(func(o client.Object) string { return o.(*v1.Volume).Spec.Cluster })).
			Complete(c.nodePools),
		s.Controller("volume", manyWorkers).For(&v1.Volume{}).
			Watches(&v1.Machine{}, itsVolumes, builder.WithPredicates(deleting)).Complete(c.volumes))
}

func (s *Service) addLoadBalancerControllers(balancers *loadbalancer.Reconciler) error {
	// The edge is also synced periodically, since someone may flush its rules.
	syncEdge := func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: 2 * time.Second}, balancers.SyncEdge(ctx)
	}
	atStart := source.Func(func(_ context.Context, q queue) error {
		q.Add(reconcile.Request{})
		return nil
	})
	var (
		allClusters = handler.EnqueueRequestsFromMapFunc(s.events.poolChanged)
		offer       = builder.WithPredicates(poolOfferChanged)
		annotations = builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))
	)
	return errors.Join(
		s.Controller("host", manyWorkers).WatchesRawSource(atStart).
			Watches(&v1.Cluster{}, Singleton).Watches(&v1.AddressPool{}, Singleton, offer).Watches(&v1.FirewallRule{}, Singleton).
			Complete(reconcile.Func(syncEdge)),
		s.Controller("pools", manyWorkers).
			Watches(&v1.AddressPool{}, Singleton, specChanged).Watches(&v1.LoadBalancer{}, Singleton, specChanged).
			Complete(reconcile.Func(balancers.ReconcilePools)),
		s.Controller("balancers", manyWorkers).For(&v1.Cluster{}, specChanged).
			Watches(&v1.LoadBalancer{}, handler.EnqueueRequestsFromMapFunc(s.events.loadBalancerChanged), specChanged).
			Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(clusterOfMachine), annotations).
			Watches(&v1.AddressPool{}, allClusters, offer).Watches(&corev1.Namespace{}, allClusters, annotations).
			Watches(&v1.Project{}, allClusters, specChanged).
			WatchesRawSource(&s.events.loadBalancers).Complete(balancers))
}

func (s *Service) addBackupControllers(backups *backup.Manager) error {
	// Other updates are ignored, so that a status write does not bring a failed backup's next attempt forward.
	deleting := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		if e.ObjectNew.GetDeletionTimestamp() == nil {
			return false
		}
		s.Management.Interrupt(string(e.ObjectNew.GetUID()))
		return true
	}}
	// Last backups have their own workers, so that no deletion waits for other backups in a store that hangs.
	isLast := predicate.NewPredicateFuncs(func(o client.Object) bool { return backup.IsLast(o.(*v1.Backup)) })
	itsCluster := enqueue(func(o client.Object) reconcile.Request { return request(o.GetNamespace(), o.(*v1.Backup).Spec.Cluster) })
	itsProjectIfExpiring := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		if o.(*v1.Backup).Status.Expires == nil {
			return nil
		}
		return []reconcile.Request{request("", o.GetNamespace())}
	})
	managementData := enqueue(func(client.Object) reconcile.Request { return backup.ManagementRequest })
	removed := handler.Funcs{DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { backups.RememberDeleted(ctx, e.Object) }}

	routine := s.Controller("backup-routine", backupWorkers).For(&v1.Cluster{}).Watches(&v1.Backup{}, itsCluster).
		Watches(&corev1.Secret{}, managementData).Watches(&rbacv1.RoleBinding{}, managementData).Watches(&corev1.Namespace{}, managementData).
		Watches(&v1.FirewallRule{}, removed).Watches(&v1.LoadBalancer{}, removed)
	for _, kind := range []client.Object{&v1.Project{}, &v1.Cluster{}, &v1.Machine{}, &v1.FirewallRule{}, &v1.AddressPool{}} {
		routine = routine.Watches(kind, managementData, specChanged)
	}
	return errors.Join(
		s.Controller("backup", backupWorkers).For(&v1.Backup{}, builder.WithPredicates(predicate.Not(isLast), deleting)).Complete(backups),
		s.Controller("backup-last", backupWorkers).For(&v1.Backup{}, builder.WithPredicates(isLast, deleting)).Complete(backups),
		s.Controller("backup-expiry", backupWorkers).Watches(&v1.Backup{}, itsProjectIfExpiring).Complete(reconcile.Func(backups.ReconcileExpiry)),
		routine.Complete(reconcile.Func(backups.ReconcileSchedule)))
}

func (s *Service) addProjectController(projects *project.Reconciler) error {
	itsProject := enqueue(func(o client.Object) reconcile.Request { return request("", o.GetNamespace()) })
	return s.Controller("project", manyWorkers).For(&v1.Project{}).
		Watches(&corev1.Namespace{}, &handler.EnqueueRequestForObject{}).
		Watches(&corev1.ResourceQuota{}, itsProject).Watches(&rbacv1.RoleBinding{}, itsProject).
		Watches(&v1.Cluster{}, itsProject, specChanged).
		Complete(projects)
}
