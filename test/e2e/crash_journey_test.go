//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/ipam"
	"github.com/wetdock/wetdock/internal/step"
	"github.com/wetdock/wetdock/internal/step/trap"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/test/rig"
)

// crashHost runs a service that traps can kill, and starts it again each time.
type crashHost struct {
	*inventory
	before []string
	traps  trap.Dir
	kills  *atomic.Int64

	c    *cluster // of the present journey
	urls []string
}

func newCrashHost(t *testing.T) *crashHost {
	h := &crashHost{inventory: newInventory(t), traps: trap.Dir(t.TempDir())}
	h.kills = h.keepServing(t, h.Env.WithEnv(trap.Variable+"="+string(h.traps)).With(rig.Built(t, ".tools/wetdock-crash")))
	h.before = h.baseline(t)
	return h
}

// phases are a cluster's life. Each fails unless its work is finished, and done only once.
var phases = []struct {
	name string
	// onlyFor lets a journey pass over the phase unless one of these has a crash.
	onlyFor []string
	run     func(*crashHost, *testing.T)
}{
	{"create", nil, func(h *crashHost, t *testing.T) {
		h.c, h.urls = h.declare(t, "dev", "{nodes: 1, "+lean+"}"), nil
		h.hasNodes(t, "node/dev-1")
	}},
	{"expose", []string{"expose", "withdraw", "delete"}, func(h *crashHost, t *testing.T) {
		h.c.start(t, pod("web", "dev-1", helloImage))
		h.urls = []string{h.c.publish(t, "first"), h.c.publish(t, "second")}
		h.hasBalancers(t, "first", "second")
	}},
	{"scale up", []string{"scale up", "scale down"}, func(h *crashHost, t *testing.T) {
		h.Wetdock.Run(t, "cluster", "scale", "dev", "--nodes", "2")
		h.hasNodes(t, "node/dev-1", "node/dev-2")
	}},
	{"scale down", []string{"scale up", "scale down"}, func(h *crashHost, t *testing.T) {
		h.Wetdock.Run(t, "cluster", "scale", "dev", "--nodes", "1")
		h.hasNodes(t, "node/dev-1")
	}},
	{"withdraw", []string{"withdraw"}, func(h *crashHost, t *testing.T) {
		h.c.kubectl.Run(t, "delete", "service/first")
		h.isClosed(t, h.urls[0])
		h.answersAt(t, h.urls[1])
		h.hasBalancers(t, "second")
	}},
	{"delete", nil, func(h *crashHost, t *testing.T) {
		// To the service, this record is a joined machine that is offline.
		id, cluster := wire.NewID(), h.status(t, "dev").Status
		address := ipam.Nth(netip.MustParsePrefix(cluster.Network.NodeRange), 100)
		h.c.management.WithInput(fmt.Sprintf(`{apiVersion: wetdock.io/v1, kind: Machine,
metadata: {name: dev.away, finalizers: [wetdock.io/cleanup], labels: {wetdock.io/cluster-id: %[2]q}},
spec: {id: %[1]q, cluster: dev, clusterID: %[2]q, nodeName: away, type: Joined, address: %[3]s, podRange: 10.244.99.0/24, architecture: amd64}}`,
			id, cluster.ID, address)).Run(t, "create", "--validate=false", "-f", "-")
		h.Wetdock.Run(t, "cluster", "delete", "dev", "--yes", "--force")
		for _, url := range h.urls {
			h.isClosed(t, url)
		}
		h.c.management.Run(t, "delete", "removal", id) // Its order must have outlived the cluster.
	}},
}

func (h *crashHost) hasNodes(t *testing.T, nodes ...string) {
	t.Helper()
	same(t, "nodes", strings.Fields(h.c.kubectl.Run(t, "get", "nodes", "-o", "name")), nodes)
	same(t, "the number of machines' folders", len(entries(t, h.Home.Machines())), len(nodes))
	h.c.holdsNoToken(t)
}

func (h *crashHost) hasBalancers(t *testing.T, services ...string) {
	t.Helper()
	got := h.c.management.Run(t, "get", "loadbalancers", "-o", "jsonpath={.items[*].spec.service}")
	same(t, "load balancers", strings.Fields(strings.ReplaceAll(got, "default/", "")), services)
}

// journey goes through the phases with at most one crash in each, and returns the points that each has passed.
func (h *crashHost) journey(t *testing.T, plan map[string]crash, s *schedule) map[string][]step.Point {
	trails := map[string][]step.Point{}
	for _, phase := range phases {
		if plan != nil && phase.onlyFor != nil && !slices.ContainsFunc(phase.onlyFor, func(name string) bool { return plan[name].point != "" }) {
			continue
		}
		h.traps.Trail()
		kills := h.kills.Load()
		c, armed := plan[phase.name]
		if armed {
			must(t, h.traps.Set(c.point, c.spare))
			defer func() {
				if t.Failed() {
					t.Logf("%s had a trap at %v", phase.name, c)
				}
			}()
		}
		if phase.run(h, t); t.Failed() {
			t.FailNow()
		}
		if h.kills.Load() == kills {
			time.Sleep(200 * time.Millisecond) // The last step's end comes just after its effect.
		}
		if armed {
			sprung := !h.traps.Clear(c.point)
			s.note(t, phase.name, c, sprung)
			eventually(t, func() error {
				if sprung && h.kills.Load() == kills {
					return fmt.Errorf("the service has survived %v", c)
				}
				return nil
			})
			h.awaitService(t)
		}
		trails[phase.name] = h.traps.Trail()
	}
	h.isBackTo(t, h.before)
	return trails
}
