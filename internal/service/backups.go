package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/process"
)

func (s *single) keeper(recs *management.Records) *backup.Keeper {
	return &backup.Keeper{Clock: clock.RealClock{}, Records: recs, Runner: s.runner, Site: backup.OnHost(s.home), ServiceID: s.ID, Started: s.started}
}

// BackUpPendingChange is for a home whose service has just been stopped, and whose management API still runs.
func BackUpPendingChange(ctx context.Context, h home.Home, r Record, starting func()) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	var keys keyring
	scheme, err := newScheme()
	if err := errors.Join(err, atomicfile.ReadJSON(h.Keys(), &keys)); err != nil {
		return err
	}
	config := keys.Management.Access(plane.LeafService, r.ID, r.Loopback(), "").REST()
	config.QPS, config.Timeout, config.WarningHandlerWithContext = -1, 15*time.Second, rest.NoWarnings{}
	direct, err := client.New(config, client.Options{Scheme: scheme, Log: logr.FromSlogHandler(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	s := &single{service: service{Record: r, home: h}, runner: &process.Runner{Home: h, ServiceID: r.ID}}
	return s.keeper(&management.Records{Client: direct, Fresh: direct}).BackUpPendingChange(ctx, time.Now(), starting)
}

// addBackups adds the controllers that make backups, and that ask for them and delete them by themselves.
func addBackups(mgr manager.Manager, few controller.Options, keeper *backup.Keeper) error {
	few.MaxConcurrentReconciles = 4
	// Its own writes to the status must not bring a failed backup's next attempt forward.
	onDeletion := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		if e.ObjectNew.GetDeletionTimestamp() == nil {
			return false
		}
		keeper.Records.Interrupt(string(e.ObjectNew.GetUID()))
		return true
	}}
	// Last backups have workers of their own, so that no deletion waits for other backups in a store that hangs.
	isLast := predicate.NewPredicateFuncs(func(o client.Object) bool { return backup.IsLast(o.(*v1.Backup)) })
	itsCluster := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{request(o.GetNamespace(), o.(*v1.Backup).Spec.Cluster)}
	})
	itsProjectIfExpiring := handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
		if o.(*v1.Backup).Status.Expires == nil {
			return nil
		}
		return []reconcile.Request{request("", o.GetNamespace())}
	})
	managementData := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
		return []reconcile.Request{backup.Management}
	})
	removed := handler.Funcs{DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ workqueue.TypedRateLimitingInterface[reconcile.Request]) {
		keeper.NoteRemoved(ctx, e.Object)
	}}
	routine := builder.ControllerManagedBy(mgr).WithOptions(few).Named("backup-routine").For(&v1.Cluster{}).
		Watches(&v1.Backup{}, itsCluster).Watches(&corev1.Secret{}, managementData).Watches(&rbacv1.RoleBinding{}, managementData).
		Watches(&corev1.Namespace{}, managementData).Watches(&v1.FirewallRule{}, removed).Watches(&v1.LoadBalancer{}, removed)
	for _, kind := range []client.Object{&v1.Project{}, &v1.Cluster{}, &v1.Machine{}, &v1.FirewallRule{}, &v1.AddressPool{}} {
		routine = routine.Watches(kind, managementData, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	}
	return errors.Join(
		builder.ControllerManagedBy(mgr).WithOptions(few).For(&v1.Backup{}, builder.WithPredicates(predicate.Not(isLast), onDeletion)).Complete(keeper),
		builder.ControllerManagedBy(mgr).WithOptions(few).Named("backup-last").For(&v1.Backup{}, builder.WithPredicates(isLast, onDeletion)).Complete(keeper),
		builder.ControllerManagedBy(mgr).WithOptions(few).Named("backup-expiry").Watches(&v1.Backup{}, itsProjectIfExpiring).Complete(reconcile.Func(keeper.Expire)),
		routine.Complete(reconcile.Func(keeper.Routine)))
}
