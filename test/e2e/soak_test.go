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

const soakWorkers = 3

// Each gauge may grow by less than any leak would add in 50 rounds: a goroutine, a descriptor or 40 KiB per round.
var gauges = []struct {
	name  string
	slack float64
}{{"go_goroutines", 10}, {"process_open_fds", 5}, {"go_gc_heap_live_bytes", 2 << 20}}

func (h *host) getFromService(t *testing.T, path string) string {
	t.Helper()
	return h.Kubectl.Run(t, "--kubeconfig", h.Home.ClientConfig(), "--tls-server-name", wire.ServiceName, "get", "--raw", path)
}

// gauges runs the service's garbage collector before it reads the metrics. A collection that a scrape triggers counts
// that scrape's buffers as live, and it takes two collections to empty a sync.Pool.
func (h *host) gauges(t *testing.T) map[string]float64 {
	t.Helper()
	for range 2 {
		h.getFromService(t, "/debug/pprof/heap?gc=1&debug=1")
	}
	text := h.getFromService(t, "/metrics")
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

// idleGauges returns the lowest reading of each gauge, since a leak is in every reading.
func (h *host) idleGauges(t *testing.T) map[string]float64 {
	t.Helper()
	// After a deletion the service backs up its own data, and the timer of an idle connection keeps that memory live
	// for 90 seconds.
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
	for range soakWorkers {
		workers.Go(func() {
			for started.Add(1) <= int64(rounds) && !t.Failed() {
				t.Run("round", func(t *testing.T) {
					c := h.applyCluster(t, "soak-"+randomid.New(), "{nodes: 1, "+noMetricsServer+"}")
					c.startPods(t, pod("web", "", helloImage))
					c.exposeWeb(t, "web")
					h.Wetdock.Run(t, "cluster", "delete", c.name, "--yes")
				})
			}
		})
	}
	workers.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

func TestSoak(t *testing.T) {
	h := newInventory(t)
	kills := h.keepServing(t, h.Wetdock)
	empty := h.baseline(t)
	h.churn(t, soakWorkers)
	before := h.idleGauges(t)

	h.churn(t, *soakRounds)
	h.assertNoLeftovers(t, empty)
	after := h.idleGauges(t)
	for _, g := range gauges {
		growth := fmt.Sprintf("%s went from %.0f to %.0f", g.name, before[g.name], after[g.name])
		t.Log(growth)
		if after[g.name] > before[g.name]+g.slack {
			t.Errorf("%s, which is more than %.0f up", growth, g.slack)
		}
	}
	if t.Failed() {
		t.Log(h.getFromService(t, "/debug/pprof/heap?gc=1&debug=1"))
	}
	assertEqual(t, "restarts of the service", kills.Load(), 0)
}
