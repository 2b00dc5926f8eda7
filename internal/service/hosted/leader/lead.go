// Package leader lets one replica of the service act at a time.
package leader

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
)

// A successor starts leaseTime after the last renewal. The leader has given up by then, with seconds to spare.
const (
	leaseTime = 10 * time.Second
	renewTime = 7 * time.Second
	retryTime = 500 * time.Millisecond
)

// ErrDeposed ends a leader's work. Its process should end too, so that nothing of it acts beside its successor.
var ErrDeposed = errors.New("could not renew the lease in the host cluster, so another replica may lead now")

// Run waits for the Lease, however long the API is away, and then runs work until that ends or the Lease is lost.
// It gives the Lease up only once work has returned.
func Run(ctx context.Context, config *rest.Config, name string, work func(context.Context) error) error {
	config = rest.CopyConfig(config)
	config.Timeout = renewTime / 2 // One request that hangs must not cost the Lease.
	leases, err := coordination.NewForConfig(config)
	if err != nil {
		return err
	}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: installation.Namespace, Name: installation.Lease}, Client: leases,
			LockConfig: resourcelock.ResourceLockConfig{Identity: name + "_" + randomid.New()},
		},
		LeaseDuration: leaseTime, RenewDeadline: renewTime, RetryPeriod: retryTime, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	standing, resign := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(standing)
	}()
	defer func() {
		resign()
		<-ended
	}()
	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		working, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(term, stop)()
		if err = work(working); term.Err() != nil {
			return ErrDeposed
		}
		return err
	}
}
