//go:build bench && linux

// Package tunnel_test measures the tunnel beside its peers. It prints figures and targets, and fails only
// if it cannot measure. docs/tunnel.md has the method.
package tunnel_test

import (
	"flag"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire"
)

var (
	rounds = flag.Int("rounds", 7, "how often to measure each figure")
	span   = flag.Duration("span", 500*time.Millisecond, "how long one measurement lasts")
)

func TestBesidePeers(t *testing.T) {
	var (
		down      = metric{name: "down, MB/s", atLeast: 3.5}
		up        = metric{name: "up, MB/s", atLeast: 3}
		cpu       = metric{name: "CPU, s/GB", atMost: 0.25}
		dials     = metric{name: "dials/s", atLeast: 1.5}
		dialTime  = metric{name: "dial time, ms", atMost: 0.65}
		echoTime  = metric{name: "echo p99 under load, ms", atMost: 0.33}
		resident  = metric{name: "memory at 1,000 streams, MiB", atMost: 0.4}
		anonymous = metric{name: "of which anonymous", atMost: 0.4}
	)
	s, r := newTestbed(t), results{}
	transports := []transport{s.wetdock("127.0.0.1", 1), s.konnectivity(), s.openSSH(), s.direct(node)}
	for _, tr := range transports[:3] {
		all, own := tr.memoryAt(1000)
		r.add(resident, tr, all)
		r.add(anonymous, tr, own)
	}
	// The transports take turns, so that a busy spell of the machine hits them alike.
	inTurn := func(measure func(transport)) {
		for range *rounds {
			for _, tr := range transports {
				measure(tr)
			}
		}
	}
	inTurn(func(tr transport) {
		downRate, downCost := tr.bulk(transport.download, *span)
		upRate, upCost := tr.bulk(transport.upload, *span)
		r.add(down, tr, downRate)
		r.add(up, tr, upRate)
		if tr.pids != nil {
			r.add(cpu, tr, (downCost+upCost)/2)
		}
		r.add(echoTime, tr, tr.echoUnderLoad(*span*2))
	})
	inTurn(func(tr transport) {
		r.add(dialTime, tr, quantile(timings(*span/4, tr.dialAndEcho), 0.5))
		r.add(dials, tr, tr.dialsPerSecond(*span/2))
	})
	r.print([]metric{down, up, cpu, dials, dialTime, echoTime, resident, anonymous}, transports)
}

func TestLongLink(t *testing.T) {
	down, up := metric{name: "down at 50 ms, MB/s", atLeast: 0.8}, metric{name: "up at 50 ms, MB/s", atLeast: 0.8}
	s, r := newTestbed(t), results{}
	far := s.longLink(50 * time.Millisecond)
	transports := []transport{s.wetdock(far, 1), s.direct(far)}
	for range min(*rounds, 3) {
		for _, tr := range transports {
			rate, _ := tr.bulk(transport.download, *span*6)
			r.add(down, tr, rate)
			rate, _ = tr.bulk(transport.upload, *span*6)
			r.add(up, tr, rate)
		}
	}
	r.print([]metric{down, up}, transports)
}

func TestThousandAgents(t *testing.T) {
	const agents = 1000
	s := newTestbed(t)
	tr, start := s.wetdock("127.0.0.1", agents), time.Now()
	client := gateway.NewClient(net.JoinHostPort("127.0.0.1", doorPort), clusterID, s.ca.Config(wire.Identity{}.Subject()))
	defer client.Close()
	allConnected := func() error {
		status, err := client.Status(t.Context())
		for id, state := range status.Machines {
			if !state.Connected {
				return fmt.Errorf("machine %s is not connected", id)
			}
		}
		return err
	}
	nstest.Eventually(t, time.Minute, allConnected)
	took := time.Since(start)

	// Each tunnel carries some bulk, so that its buffers have their working size, and keeps a stream open.
	for n := range agents {
		one := transport{dial: func() (net.Conn, error) { return connect(s.path("egress"), machine(n).Name+":"+backendPort) }}
		reads := 0
		one.download(func() bool { reads++; return reads > 4 })
		c := one.open()
		defer c.Close()
		s.check(echo(c))
	}
	gatewayOnly := tr.pids[:1]
	const idle = 5 * time.Second
	before := cpuSeconds(gatewayOnly)
	time.Sleep(idle)
	share := (cpuSeconds(gatewayOnly) - before) / idle.Seconds()
	s.check(allConnected())
	peak := memoryMiB(gatewayOnly, "VmHWM")
	fmt.Printf("1,000 agents: all connected in %.1f s; the idle gateway uses %.0f%% of a core; its peak memory is %.0f MiB (%s)\n",
		took.Seconds(), 100*share, peak, metric{atMost: 200}.describeTarget(peak))
}
