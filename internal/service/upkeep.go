package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/service/gc"
)

// addUpkeep adds what keeps things in order over time: gc, and the care of every etcd.
func addUpkeep(mgr manager.Manager, clusters *cluster.Reconciler, collector *gc.Collector) error {
	recordGone := make(chan struct{}, 1)
	interrupt := func(o client.Object) {
		if c, ok := o.(*v1.Cluster); ok {
			clusters.Records.Interrupt(c.Status.ID)
		} else {
			clusters.Records.Interrupt(o.(*v1.Machine).Spec.ID)
		}
	}
	onDeletion := builder.WithPredicates(predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool {
			if e.ObjectOld.GetDeletionTimestamp() == nil && e.ObjectNew.GetDeletionTimestamp() != nil {
				interrupt(e.ObjectNew)
			}
			return true
		},
		DeleteFunc: func(e event.DeleteEvent) bool {
			interrupt(e.Object)
			select {
			case recordGone <- struct{}{}: // Its finalizer may have been stripped.
			default:
			}
			return false
		},
	})
	return errors.Join(
		builder.ControllerManagedBy(mgr).WithOptions(workers()).Named("etcd").For(&v1.Cluster{}, onDeletion).
			Watches(&v1.Machine{}, handler.Funcs{}, onDeletion).Complete(reconcile.Func(clusters.TendEtcd)),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return collector.Run(ctx, recordGone) })))
}

// tendManagement starts before the management API serves, which it may not while its etcd is full.
func (s *single) tendManagement(ctx context.Context) {
	for pause.For(ctx, cluster.TendManagement(ctx, s.runner, s.ID)) {
	}
}

func (s *single) keepReserve(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(context.Context) {
		if err := errors.Join(disk.KeepReserve(s.home.Host()), capacity.PreallocateEtcds(s.home, s.ID)); err != nil {
			slog.Warn("cannot keep some of the disk in reserve", "error", err)
		}
	}, time.Second)
	return nil
}
