package host

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/backup/storepod"
	"github.com/wetdock/wetdock/internal/edge/fleet/station"
	"github.com/wetdock/wetdock/internal/frontdoor/relay"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane/member"
	"github.com/wetdock/wetdock/internal/watchdog"
)

// components are the programs of an installation's pods, but for the service. Each reads its own flags.
var components = map[string]func(ctx context.Context, args []string) error{
	installation.Store:     storepod.Main,
	installation.Member:    member.Main,
	installation.FrontDoor: relay.Main,
	installation.Edge:      runEdge,
}

// runEdge adds the watchdog to an edge whose service runs outside the host cluster.
func runEdge(ctx context.Context, args []string) error {
	if os.Getenv(installation.ServiceOutsideEnv) == "" {
		return station.Main(ctx, args)
	}
	host, err := rest.InClusterConfig()
	if err != nil {
		return fmt.Errorf("an edge runs only in a pod of an installation: %w", err)
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return station.Main(ctx, args) })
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
