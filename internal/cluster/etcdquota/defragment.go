package etcdquota

import (
	"context"
	"log/slog"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

const (
	defragmentInterval = 30 * time.Second
	// retryInterval applies while an etcd is full or does not answer.
	retryInterval = 2 * time.Second
)

// Defragment is a reconciler of Clusters. It is separate from theirs, since it takes longer than a health check may wait.
func (e *Enforcer) Defragment(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	c := &v1.Cluster{}
	if err := e.Management.Get(ctx, req.NamespacedName, c); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if c.Status.Endpoint == "" || c.DeletionTimestamp != nil || c.Status.Stopped || c.Status.Accepted == nil {
		return reconcile.Result{}, nil
	}
	next := forEachMember(ctx, e.Runner, c.Status.ID, func(ctx context.Context, member plane.EtcdMember) (etcd.Status, error) {
		return member.Etcd.Shrink(ctx, c.Status.Accepted.Etcd.QuotaBytes(), member.Free)
	})
	if c.Status.Etcd.RaisedLimit > 0 {
		next = retryInterval
	}
	return reconcile.Result{RequeueAfter: next}, nil
}

// DefragmentManagement does the same for the management API's etcd, and returns the delay until the next call.
func DefragmentManagement(ctx context.Context, runner plane.Runner, id string) time.Duration {
	return forEachMember(ctx, runner, id, func(ctx context.Context, member plane.EtcdMember) (etcd.Status, error) {
		return member.Etcd.Maintain(ctx, member.Free)
	})
}

// forEachMember handles one member at a time, since a member serves nothing while it is defragmented.
func forEachMember(
	ctx context.Context, runner plane.Runner, id string, do func(context.Context, plane.EtcdMember) (etcd.Status, error),
) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	next := defragmentInterval
	for _, member := range runner.EtcdMembers(ctx, id) {
		status, err := do(ctx, member)
		if err != nil && status.Size > 0 {
			slog.Warn("cannot maintain an etcd", "plane", id, "error", err)
		}
		if err != nil || status.Full() {
			next = retryInterval
		}
	}
	return next
}
