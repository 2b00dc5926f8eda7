package service

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume"
)

// addVolumes adds the controller that erases deleted Volumes, and marks those that outlive their machine.
func addVolumes(mgr manager.Manager, gate *volume.Gate) error {
	itsVolumes := func(ctx context.Context, o client.Object) (requests []reconcile.Request) {
		all, _ := gate.Records.Volumes(ctx, o.(*v1.Machine).Spec.ID) // The cache fails only as it ends.
		for i := range all {
			requests = append(requests, request(all[i].Namespace, all[i].Name))
		}
		return requests
	}
	leaves := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return e.ObjectNew.GetDeletionTimestamp() != nil }}
	return builder.ControllerManagedBy(mgr).WithOptions(workers()).For(&v1.Volume{}).
		Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(itsVolumes), builder.WithPredicates(leaves)).Complete(gate)
}
