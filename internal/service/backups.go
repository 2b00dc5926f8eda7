package service

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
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
	return &backup.Keeper{Records: recs, Runner: s.runner, Site: backup.OnHost(s.home), ServiceID: s.ID, Version: s.Version, Started: s.started}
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
	itsCluster := func(_ context.Context, o client.Object) []reconcile.Request {
		return []reconcile.Request{request(o.GetNamespace(), o.(*v1.Backup).Spec.Cluster)}
	}
	settings := func(_ context.Context, o client.Object) (requests []reconcile.Request) {
		if backup.IsSettings(o) {
			requests = append(requests, backup.Management)
		}
		return requests
	}
	return errors.Join(
		builder.ControllerManagedBy(mgr).WithOptions(few).For(&v1.Backup{}, builder.WithPredicates(onDeletion)).Complete(keeper),
		builder.ControllerManagedBy(mgr).WithOptions(few).Named("backup-routine").For(&v1.Cluster{}).
			Watches(&v1.Backup{}, handler.EnqueueRequestsFromMapFunc(itsCluster)).
			Watches(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(settings)).Complete(reconcile.Func(keeper.Routine)))
}
