package host

import (
	"context"
	"fmt"

	"github.com/wetdock/wetdock/internal/backup/storepod"
	"github.com/wetdock/wetdock/internal/edge/fleet/station"
	"github.com/wetdock/wetdock/internal/frontdoor/relay"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/plane/member"
)

// components are the programs of an installation's pods, but for the service. Each reads its own flags.
var components = map[string]func(ctx context.Context, args []string) error{
	installation.Store:     storepod.Main,
	installation.Member:    member.Main,
	installation.FrontDoor: relay.Main,
	installation.Edge:      station.Main,
}

func (linux) Component(ctx context.Context, name string, args []string) error {
	run, ok := components[name]
	if !ok {
		return fmt.Errorf("this wetdock has no component %q; use the image and the manifests of one release", name)
	}
	return run(ctx, args)
}
