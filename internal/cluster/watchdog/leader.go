package watchdog

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/installation"
)

// WatchLeader is the watchdog of an installation, which each front door runs until ctx ends.
func WatchLeader(ctx context.Context, host *rest.Config) error {
	return watchLease(ctx, host, noLeader)
}

// WatchOutsideLeader is the watchdog of a service outside the host cluster, which each edge runs until ctx ends.
func WatchOutsideLeader(ctx context.Context, host *rest.Config) error {
	return watchLease(ctx, host, serviceStopped)
}

func watchLease(ctx context.Context, host *rest.Config, cause Cause) error {
	host = rest.CopyConfig(host)
	host.Timeout = Silence
	api, err := coordination.NewForConfig(host)
	if err != nil {
		return fmt.Errorf("reach the host cluster: %w", err)
	}
	Watch(ctx, leaseRenewed(api.Leases(installation.Namespace)), func(ctx context.Context) error { return MarkUnknown(ctx, host, cause) })
	return nil
}

// leaseRenewed returns a check of whether a leader has renewed the Lease since the last check. It compares no clocks,
// and uses no cache: one that is behind after an outage of the API would hide a leader that is back.
func leaseRenewed(leases coordination.LeaseInterface) func(context.Context) bool {
	var last *metav1.MicroTime
	return func(ctx context.Context) bool {
		list, err := leases.List(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, installation.Lease).String()})
		if err != nil || len(list.Items) == 0 {
			return false
		}
		lease, before := list.Items[0].Spec, last
		last = lease.RenewTime
		return lease.HolderIdentity != nil && *lease.HolderIdentity != "" && !last.Equal(before)
	}
}
