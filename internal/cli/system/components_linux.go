package system

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/backup/storepod"
	"github.com/wetdock/wetdock/internal/cluster/watchdog"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods/daemon"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
	"github.com/wetdock/wetdock/internal/service/hosted/relay"
)

// components are the main functions of an installation's pods, except the service's. Each parses its own flags.
var components = map[string]func(ctx context.Context, args []string) error{
	installation.Store:     storepod.Main,
	installation.Member:    member.Main,
	installation.FrontDoor: relay.Main,
	installation.Edge:      runEdge,
}

// runEdge adds the watchdog to an edge whose service runs outside the host cluster.
func runEdge(ctx context.Context, args []string) error {
	if os.Getenv(installation.ServiceOutsideEnv) == "" {
		return daemon.Main(ctx, args)
	}
	host, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("an edge runs only in a pod of an installation: %w", err)
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return daemon.Main(ctx, args) })
	g.Go(func() error { return watchdog.WatchOutsideLeader(ctx, host) })
	return g.Wait()
}

func (linux) Component(ctx context.Context, name string, args []string) error {
	run, ok := components[name]
	if !ok {
		return fmt.Errorf("this wetdock has no component %q; use the image and the manifests of one release", name)
	}
	return run(ctx, args)
}
