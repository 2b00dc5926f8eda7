package service

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/records"
)

func (s *single) keeper(recs *records.Records) *backup.Keeper {
	return &backup.Keeper{Records: recs, Runner: s.runner, Site: backup.OnHost(s.home), ServiceID: s.ID, Started: s.started}
}

// addBackups adds the controllers that make backups, and that ask for them and delete them by themselves.
func addBackups(mgr manager.Manager, keeper *backup.Keeper) error {
	few := workers()
	few.MaxConcurrentReconciles = 4
	// Its own writes to the status must not bring a failed backup's next attempt forward.
	onDeletion := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		if e.ObjectNew.GetDeletionTimestamp() == nil {
			return false
		}
		keeper.Records.Interrupt(string(e.ObjectNew.GetUID()))
		return true
	}}
	itsCluster := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{request(o.GetNamespace(), o.(*v1.Backup).Spec.Cluster)}
	})
	itsProjectIfExpiring := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		if o.(*v1.Backup).Status.Expires == nil {
			return nil
		}
		return []reconcile.Request{request("", o.GetNamespace())}
	})
	management := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{backup.Management}
	})
	removed := handler.Funcs{DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) {
		keeper.NoteRemoved(ctx, e.Object)
	}}
	routine := builder.ControllerManagedBy(mgr).WithOptions(few).Named("backup-routine").For(&v1.Cluster{}).
		Watches(&v1.Backup{}, itsCluster).Watches(&corev1.Secret{}, management).Watches(&rbacv1.RoleBinding{}, management).
		Watches(&corev1.Namespace{}, management).Watches(&v1.FirewallRule{}, removed).Watches(&v1.LoadBalancer{}, removed)
	for _, kind := range []client.Object{&v1.Project{}, &v1.Cluster{}, &v1.Machine{}, &v1.FirewallRule{}, &v1.AddressPool{}} {
		routine = routine.Watches(kind, management, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	}
	return errors.Join(
		builder.ControllerManagedBy(mgr).WithOptions(few).For(&v1.Backup{}, builder.WithPredicates(onDeletion)).Complete(keeper),
		builder.ControllerManagedBy(mgr).WithOptions(few).Named("backup-expiry").Watches(&v1.Backup{}, itsProjectIfExpiring).Complete(reconcile.Func(keeper.Expire)),
		routine.Complete(reconcile.Func(keeper.Routine)))
}
