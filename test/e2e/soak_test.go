//go:build e2e && soak && linux

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/wire"
)

var soakRounds = flag.Int("rounds", 50, "clusters to create, expose and delete, after those that warm the service up")

const atOnce = 3

// gauges may each grow by less than any leak would add in 50 rounds: a goroutine, a descriptor or 40 KiB in each.
var gauges = []struct {
	name  string
	slack float64
}{{"go_goroutines", 10}, {"process_open_fds", 5}, {"go_gc_heap_live_bytes", 2 << 20}}

func (h *host) askService(t *testing.T, path string) string {
	t.Helper()
	return h.Kubectl.Run(t, "--kubeconfig", h.Home.ClientConfig(), "--tls-server-name", wire.ServiceName, "get", "--raw", path)
}

// gauges collects the service's garbage first. A collection that a scrape sets off counts that scrape's buffers as live,
// and it takes two to empty a sync.Pool.
func (h *host) gauges(t *testing.T) map[string]float64 {
	t.Helper()
	for range 2 {
		h.askService(t, "/debug/pprof/heap?gc=1&debug=1")
	}
	text := h.askService(t, "/metrics")
	values := map[string]float64{}
	for _, match := range regexp.MustCompile(`(?m)^(\w+) (\S+)$`).FindAllStringSubmatch(text, -1) {
		values[match[1]], _ = strconv.ParseFloat(match[2], 64) // One that is missing fails below.
	}
	for _, g := range gauges {
		if values[g.name] <= 0 {
			t.Fatalf("no %s in:\n%s", g.name, text)
		}
	}
	return values
}

// atRest returns the lowest reading of each gauge, since a leak is in every reading.
func (h *host) atRest(t *testing.T) map[string]float64 {
	t.Helper()
	// After a deletion the service backs up its own data, and the timer of an idle connection holds that for 90 seconds.
	const settling = 100 * time.Second
	lowest := map[string]float64{}
	for began := time.Now(); time.Since(began) < settling; time.Sleep(2 * time.Second) {
		now := h.gauges(t)
		for _, g := range gauges {
			lowest[g.name] = min(now[g.name], cmp.Or(lowest[g.name], now[g.name]))
		}
	}
	return lowest
}

func (h *host) churn(t *testing.T, rounds int) {
	var started atomic.Int64
	var workers sync.WaitGroup
	for range atOnce {
		workers.Go(func() {
			for started.Add(1) <= int64(rounds) && !t.Failed() {
				t.Run("round", func(t *testing.T) {
					c := h.declare(t, "soak-"+randomid.New(), "{nodes: 1, "+lean+"}")
					c.start(t, pod("web", "", helloImage))
					c.publish(t, "web")
					h.Wetdock.Run(t, "cluster", "delete", c.name, "--yes")
				})
			}
		})
	}
	if workers.Wait(); t.Failed() {
		t.FailNow()
	}
}

func TestSoak(t *testing.T) {
	h := newInventory(t)
	kills := h.keepServing(t, h.Wetdock)
	empty := h.baseline(t)
	h.churn(t, atOnce)
	before := h.atRest(t)

	h.churn(t, *soakRounds)
	h.isBackTo(t, empty)
	after := h.atRest(t)
	for _, g := range gauges {
		growth := fmt.Sprintf("%s went from %.0f to %.0f", g.name, before[g.name], after[g.name])
		if t.Log(growth); after[g.name] > before[g.name]+g.slack {
			t.Errorf("%s, which is more than %.0f up", growth, g.slack)
		}
	}
	if t.Failed() {
		t.Log(h.askService(t, "/debug/pprof/heap?gc=1&debug=1"))
	}
	same(t, "restarts of the service", kills.Load(), 0)
}
