package cluster

import (
	"context"
	"log/slog"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// proveEtcd finds what /readyz does not: an etcd that can be read, and takes no writes.
// serving tells whether the API server is ready.
func (p *pass) proveEtcd(ctx context.Context, limit time.Duration, serving bool) (condition.Step, error) {
	const kind = v1.ConditionControlPlaneReady
	soon, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	status, err := p.Runner.Etcd(p.cluster.Status.ID).Status(soon)
	switch {
	case err != nil:
		return condition.Done(kind, "", ""), err
	case status.Corrupt():
		return condition.Stalled(kind, "EtcdDamaged", "etcd has found its data damaged; see wetdock cluster logs "+p.cluster.Name+" etcd"), nil
	}
	if reserved := p.checkEtcdGrowth(p.cluster); reserved != nil {
		return p.holdEtcd(soon, status, reserved), nil
	}
	return p.enforceEtcdQuota(ctx, status, serving), nil
}

// TendEtcd is a reconciler of its own, since defragmenting takes longer than a proof may wait.
func (r *Reconciler) TendEtcd(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	c := &v1.Cluster{}
	if err := r.Records.Get(ctx, req.NamespacedName, c); err != nil || c.Status.Endpoint == "" || c.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if c.Status.Stopped || c.Status.Accepted == nil {
		return reconcile.Result{}, nil
	}
	next := tend(ctx, r.Runner, c.Status.ID, func(ctx context.Context, member plane.Copy) (etcd.Status, error) {
		return member.Etcd.Shrink(ctx, c.Status.Accepted.Etcd.QuotaBytes(), member.Free)
	})
	if c.Status.Etcd.RaisedLimit > 0 {
		next = tendSoon
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// TendManagement does what the management API's etcd needs, and says when to look again.
func TendManagement(ctx context.Context, runner plane.Runner, id string) time.Duration {
	return tend(ctx, runner, id, func(ctx context.Context, member plane.Copy) (etcd.Status, error) {
		return member.Etcd.Tend(ctx, member.Free)
	})
}

const tendSoon = 2 * time.Second

func tend(ctx context.Context, runner plane.Runner, id string, do func(context.Context, plane.Copy) (etcd.Status, error)) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	next := 30 * time.Second
	// One after the other, since a member serves nothing while it is defragmented.
	for _, member := range runner.Copies(ctx, id) {
		status, err := do(ctx, member)
		if err != nil && status.Size > 0 {
			slog.Warn("cannot look after an etcd", "plane", id, "error", err)
		}
		if err != nil || status.Full() {
			next = tendSoon
		}
	}
	return next
}
