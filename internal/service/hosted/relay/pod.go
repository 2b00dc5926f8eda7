//go:build linux

package relay

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/cluster/watchdog"
	"github.com/wetdock/wetdock/internal/installation"
)

// drainPeriod gives the host cluster's nodes time to stop sending clients to a front door that is stopping.
const drainPeriod = 5 * time.Second

// Main is the entry point of a front door's pod.
func Main(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("the front door takes no arguments, and got %q; use the image and the manifests of one release", args)
	}
	host, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("this front door runs only in a pod of an installation: %w", err)
	}
	return runPod(ctx, host, drainPeriod)
}

func runPod(stopping context.Context, host *rest.Config, drain time.Duration) error {
	pods, err := newWatcher(host, true)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(stopping))
	defer stop()
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		return run(ctx, Config{Listen: []string{":" + strconv.Itoa(installation.FrontDoorPort)}, Dial: installation.Direct}, pods)
	})
	g.Go(func() error { return installation.ServeHealth(ctx, func() error { return readiness(stopping, pods) }) })
	g.Go(func() error { return watchdog.WatchLeader(ctx, host) })
	select {
	case <-ctx.Done():
	case <-stopping.Done():
		slog.Info("stopping", "after", drain)
		pause.For(ctx, drain)
		stop()
	}
	return g.Wait()
}

func readiness(stopping context.Context, pods *watcher) error {
	switch {
	case stopping.Err() != nil:
		return errors.New("the front door is stopping")
	case !pods.synced():
		return errors.New("the front door has not yet read the pods and the Lease of the host cluster; its log says why")
	}
	return nil
}
