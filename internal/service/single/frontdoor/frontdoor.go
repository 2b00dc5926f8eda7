// Package frontdoor is the front door's process on a single host. It also runs the tasks that must continue while the service is down.
package frontdoor

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/hostdns"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/plane/cpushare"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/service/settings"
)

// Run serves the front door and the local machines' DNS, and guards the host, until ctx is cancelled.
func Run(ctx context.Context, h home.Home) error {
	set, err := settings.Read(h)
	if err != nil {
		return err
	}
	if set.ID == "" {
		return fmt.Errorf("%s is not the home of a service", h)
	}
	watchdog := newHostWatchdog(h, set)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		return frontdoor.Serve(ctx, frontdoor.Config{Listen: set.Listeners(), Hold: watchdog.hold, Socket: func(planeID string) string {
			if planeID == "" {
				return h.Socket()
			}
			return process.DoorSocket(h, planeID)
		}})
	})
	g.Go(func() error {
		return hostdns.Serve(ctx, netip.AddrPortFrom(ipam.HostAddress(set.Network), set.DNSPort))
	})
	g.Go(func() error {
		watchdog.run(ctx)
		return nil
	})
	g.Go(func() error {
		cpushare.Enforce(ctx, h, set.ID)
		return nil
	})
	g.Go(func() error {
		capacity.GuardMemory(ctx, h)
		return nil
	})
	g.Go(func() error {
		followFirewallWhileStopped(ctx, h)
		return nil
	})
	return g.Wait()
}

// followFirewallWhileStopped applies the operator's new firewall rules while the service is down, since traffic keeps flowing.
func followFirewallWhileStopped(ctx context.Context, h home.Home) {
	e, lastFailure := edge.New(h.Host()), ""
	for pause.For(ctx, 2*time.Second) {
		_, running, err := pidlock.Holder(h.Lock())
		if err == nil && !running {
			err = e.FollowFirewall(ctx)
		}
		if err == nil {
			lastFailure = ""
		} else if ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			slog.Warn("cannot follow the host's firewall while the service is stopped", "error", err)
		}
	}
}
