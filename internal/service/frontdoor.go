package service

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
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/hostdns"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/plane/process"
)

// FrontDoor is the front door's process. It also resolves names for local machines, which must outlast the service too.
func FrontDoor(ctx context.Context, h home.Home) error {
	r, err := ReadRecord(h)
	if err != nil {
		return err
	}
	if r.ID == "" {
		return fmt.Errorf("%s is no service's home", h)
	}
	watchdog := newHostWatchdog(h, r)
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		return frontdoor.Serve(ctx, frontdoor.Config{Listen: r.listeners(), Hold: watchdog.hold, Socket: func(planeID string) string {
			if planeID == "" {
				return h.Socket()
			}
			return process.DoorSocket(h, planeID)
		}})
	})
	g.Go(func() error { return hostdns.Serve(ctx, netip.AddrPortFrom(ipam.HostAddress(r.Network), r.DNSPort)) })
	g.Go(func() error {
		watchdog.run(ctx)
		return nil
	})
	g.Go(func() error {
		rationProcessors(ctx, h, r.ID)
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

// followFirewallWhileStopped obeys new rules of the operator's whenever the service cannot, since traffic goes on meanwhile.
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

func (s *single) ensureFrontDoor(ctx context.Context) ([]supervise.Status, error) {
	state, err := sandbox.Sandbox{Dir: s.home.FrontDoor()}.Ensure(ctx, sandbox.Spec{
		Name: sandbox.Prefix(s.ID) + "frontdoor", Init: s.supply.SelfPath(), Kind: sandbox.Host,
		Programs: []supervise.Program{{
			Name: "frontdoor", Path: s.supply.SelfPath(), Args: []string{"internal", "frontdoor", string(s.home)},
			Revision: fmt.Sprint(s.listeners()),
		}},
	})
	return state.Programs, err
}
