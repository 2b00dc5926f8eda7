package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/condition"
	"github.com/wetdock/wetdock/internal/plane"
)

// proveEtcd finds what /readyz does not: an etcd that can be read, and takes no writes.
func (p *pass) proveEtcd(ctx context.Context, limit time.Duration) (condition.Step, error) {
	const kind = v1.ConditionControlPlaneReady
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	status, err := p.Runner.Etcd(p.cluster.Status.ID).Status(ctx)
	switch {
	case status.Corrupt():
		return condition.Stalled(kind, "EtcdDamaged", "etcd has found its data damaged; see wetdock cluster logs "+p.cluster.Name+" etcd"), nil
	case status.Full():
		return condition.Pending(kind, "EtcdFull", fmt.Sprintf("etcd has reached its quota of %d MiB, and takes no writes; "+
			"it goes on by itself once it has room: delete objects that you do not need, or raise spec.etcd.quota", status.Quota>>20)), nil
	}
	return condition.Done(kind, "", ""), err
}

// TendEtcd is a reconciler of its own, since defragmenting takes longer than a proof may wait.
func (r *Reconciler) TendEtcd(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	c := &v1.Cluster{}
	if err := r.Records.Get(ctx, req.NamespacedName, c); err != nil || c.Status.Endpoint == "" || c.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if c.Status.Stopped {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: Tend(ctx, r.Runner, c.Status.ID)}, nil
}

// Tend does what a plane's etcd needs, and says when to look again.
func Tend(ctx context.Context, runner plane.Runner, id string) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	next := 30 * time.Second
	// One after the other, since a member serves nothing while it is defragmented.
	for _, each := range runner.Copies(ctx, id) {
		status, err := each.Etcd.Tend(ctx, each.Free)
		if err != nil && status.Size > 0 {
			slog.Warn("cannot look after an etcd", "plane", id, "error", err)
		}
		if err != nil || status.Full() {
			next = 2 * time.Second
		}
	}
	return next
}
