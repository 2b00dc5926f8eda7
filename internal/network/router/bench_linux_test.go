package router_test

import (
	"errors"
	"net/netip"
	"os/exec"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/network/router"
)

// BenchmarkSettled compares one round over an edge, a router and a machine that need nothing
// with one listing of the host's rules by nft.
func BenchmarkSettled(b *testing.B) {
	ctx, e := b.Context(), edge.New(b.TempDir())
	c := edge.Config{ServiceID: randomid.New(), Network: netip.MustParsePrefix("10.208.0.0/13"), FrontDoorPort: 7443, DNSPort: 7453}
	r := router.Router{
		ServiceID: c.ServiceID, ClusterID: randomid.New(), NetNS: nstest.NewHost(b).Path(),
		Network: c.Network, Block: netip.MustParsePrefix("10.208.4.0/22"), DNSPort: c.DNSPort,
	}
	machine := nstest.NewHost(b).Path()
	timed := func(f func() error) time.Duration {
		began := time.Now()
		if err := f(); err != nil {
			b.Fatal(err)
		}
		return time.Since(began)
	}
	round := func() error {
		return errors.Join(e.Ensure(ctx, c), r.Ensure(ctx), r.Plug(ctx, machine, ipam.Nth(r.Block, 2)))
	}
	timed(round)
	defer timed(func() error { return errors.Join(router.UnlinkAll(c.ServiceID), e.Remove(ctx)) })

	var own, peer time.Duration
	for b.Loop() {
		own += timed(round)
		peer += timed(exec.Command("nft", "list", "ruleset").Run)
	}
	b.ReportMetric(float64(own.Nanoseconds())/float64(b.N), "ns/op")
	b.ReportMetric(float64(own)/float64(peer), "x-nft")
}
