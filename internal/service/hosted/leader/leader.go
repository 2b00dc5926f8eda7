// Package leader elects one replica of the service to be active at a time.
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

// A successor starts leaseDuration after the last renewal. The leader gives up several seconds before that.
const (
	leaseDuration = 10 * time.Second
	renewDeadline = 7 * time.Second
	retryPeriod   = 500 * time.Millisecond
)

// ErrLeaseLost stops a leader's work. The process should exit too, so that no part of it runs alongside its successor.
var ErrLeaseLost = errors.New("could not renew the lease in the host cluster, so another replica may lead now")

// Run waits for the Lease, however long the API is unavailable, and then runs work until it returns or
// the Lease is lost. It releases the Lease only after work has returned.
func Run(ctx context.Context, config *rest.Config, name string, work func(context.Context) error) error {
	config = rest.CopyConfig(config)
	config.Timeout = renewDeadline / 2 // One hanging request must not cost the Lease.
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
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { elected <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return err
	}
	electionCtx, stopElection := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		elector.Run(electionCtx)
	}()
	defer func() {
		stopElection()
		<-ended
	}()
	select {
	case <-ctx.Done():
		return nil
	case term := <-elected:
		workCtx, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(term, stop)()
		err = work(workCtx)
		if term.Err() != nil {
			return ErrLeaseLost
		}
		return err
	}
}
