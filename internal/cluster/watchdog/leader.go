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

// WatchLeader is the watchdog of an installation. Each front door runs it until ctx is canceled.
func WatchLeader(ctx context.Context, host *rest.Config) error {
	return watchLease(ctx, host, noLeader)
}

// WatchOutsideLeader is the watchdog of a service outside the host cluster. Each edge runs it until ctx is canceled.
func WatchOutsideLeader(ctx context.Context, host *rest.Config) error {
	return watchLease(ctx, host, serviceStopped)
}

func watchLease(ctx context.Context, host *rest.Config, cause Cause) error {
	host = rest.CopyConfig(host)
	host.Timeout = StaleAfter
	api, err := coordination.NewForConfig(host)
	if err != nil {
		return fmt.Errorf("reach the host cluster: %w", err)
	}
	Watch(ctx, leaseRenewed(api.Leases(installation.Namespace)), func(ctx context.Context) error { return MarkUnknown(ctx, host, cause) })
	return nil
}

// leaseRenewed returns a check of whether a leader has renewed the Lease since the last check. It compares no clocks. It
// uses no cache, because a cache that lags after an API outage would hide a leader that is back.
func leaseRenewed(leases coordination.LeaseInterface) func(context.Context) bool {
	var last *metav1.MicroTime
	return func(ctx context.Context) bool {
		list, err := leases.List(ctx, metav1.ListOptions{
			FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, installation.Lease).String(),
		})
		if err != nil || len(list.Items) == 0 {
			return false
		}
		lease := list.Items[0].Spec
		before := last
		last = lease.RenewTime
		return lease.HolderIdentity != nil && *lease.HolderIdentity != "" && !last.Equal(before)
	}
}
