//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/base/crashpoint/trap"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/test/rig"
)

// crashHost runs a service that is killed at armed crash points, and restarts it each time.
type crashHost struct {
	*inventory
	before []string
	traps  trap.Dir
	kills  *atomic.Int64

	c    *cluster // of the current journey
	urls []string
}

func newCrashHost(t *testing.T) *crashHost {
	h := &crashHost{inventory: newInventory(t), traps: trap.Dir(t.TempDir())}
	h.kills = h.keepServing(t, h.Env.WithEnv(trap.Variable+"="+string(h.traps)).With(rig.Built(t, ".tools/wetdock-crash")))
	h.awaitService(t)
	// Scheduled management backups would trigger crash points at times that no phase controls.
	h.Wetdock.Run(t, "backup", "schedule", "--management", "off")
	h.before = h.baseline(t)
	return h
}

// command runs a command that waits for its result. Every start of the service makes the cluster Ready again, so a
// crash point at that step can trigger before the command has made its change. The command must then report that the
// service is unavailable, and is retried.
func (h *crashHost) command(t *testing.T, args ...string) {
	t.Helper()
	var r rig.Result
	eventually(t, func() error {
		r = h.Wetdock.Try(args...)
		if matches(r.Stderr, `wetdock: the service (at \S+ does not answer|broke off its check)`) == nil {
			return r.Err
		}
		return nil
	})
	must(t, r.Err)
}

// phases are the stages of a cluster's lifecycle. Each fails unless its work was completed exactly once.
var phases = []struct {
	name string
	// onlyFor makes a journey skip the phase unless one of the named phases has a planned crash.
	onlyFor []string
	run     func(*crashHost, *testing.T)
}{
	{"create", nil, func(h *crashHost, t *testing.T) {
		h.c = h.applyCluster(t, "dev", `{version: "1.33", nodes: 1, `+noMetricsServer+"}")
		h.urls = nil
		h.assertNodes(t, "node/dev-1")
	}},
	{"upgrade", []string{"upgrade"}, (*crashHost).upgrade},
	{"stop and start", []string{"stop and start"}, (*crashHost).stopAndStart},
	{"expose", []string{"expose", "withdraw", "delete"}, func(h *crashHost, t *testing.T) {
		h.c.startPods(t, pod("web", "dev-1", helloImage))
		h.urls = []string{h.c.exposeWeb(t, "first"), h.c.exposeWeb(t, "second")}
		h.assertBalancers(t, "first", "second")
	}},
	{"back up", []string{"back up", "restore"}, (*crashHost).backUp},
	{"rotate", []string{"rotate"}, func(h *crashHost, t *testing.T) {
		h.c.assertRotation(t, func() {
			h.startOperation(t, "cluster", "rotate", "dev", "--now")
			h.c.awaitOperation(t, `^rotation.*\|Succeeded`)
			h.awaitService(t)
		})
		h.c.awaitCondition(t, "Ready")
	}},
	{"restore", []string{"restore"}, (*crashHost).restore},
	{"scale up", []string{"scale up", "scale down"}, func(h *crashHost, t *testing.T) {
		h.command(t, "cluster", "scale", "dev", "--nodes", "2")
		h.assertNodes(t, "node/dev-1", "node/dev-2")
	}},
	{"scale down", []string{"scale up", "scale down"}, func(h *crashHost, t *testing.T) {
		h.command(t, "cluster", "scale", "dev", "--nodes", "1")
		h.assertNodes(t, "node/dev-1")
	}},
	{"withdraw", []string{"withdraw"}, func(h *crashHost, t *testing.T) {
		h.c.kubectl.Run(t, "delete", "service/first")
		h.assertClosed(t, h.urls[0])
		h.awaitWeb(t, h.urls[1])
		h.assertBalancers(t, "second")
	}},
	{"project", []string{"project"}, (*crashHost).createAndDeleteProject},
	{"delete", nil, func(h *crashHost, t *testing.T) {
		// To the service, this object is a joined machine that is offline.
		id, cluster := randomid.New(), h.status(t, "dev").Status
		address := ipam.Nth(netip.MustParsePrefix(cluster.Network.NodeRange), 100)
		h.c.management.WithInput(fmt.Sprintf(`{apiVersion: wetdock.io/v1, kind: Machine,
metadata: {name: dev.away, finalizers: [wetdock.io/cleanup], labels: {wetdock.io/cluster-id: %[2]q}},
spec: {id: %[1]q, cluster: dev, clusterID: %[2]q, nodeName: away, type: Joined, address: %[3]s, podRange: 10.244.99.0/24, architecture: amd64}}`,
			id, cluster.ID, address)).Run(t, "create", "--validate=false", "-f", "-")
		h.command(t, "cluster", "delete", "dev", "--yes")
		h.c.management.Run(t, "wait", "backup/dev-last-"+cluster.ID, "--for=condition=Ready", "--timeout=0")
		for _, url := range h.urls {
			h.assertClosed(t, url)
		}
		h.c.management.Run(t, "delete", "removal", id) // The machine's Removal must have outlived the cluster.
		h.c.management.Run(t, "delete", "backups", "--all")
	}},
}

func (h *crashHost) assertNodes(t *testing.T, nodes ...string) {
	t.Helper()
	assertEqual(t, "nodes", strings.Fields(h.c.kubectl.Run(t, "get", "nodes", "-o", "name")), nodes)
	assertEqual(t, "the number of machine directories", len(entries(t, h.Home.Machines())), len(nodes))
	h.c.assertNoJoinToken(t)
}

func (h *crashHost) assertBalancers(t *testing.T, services ...string) {
	t.Helper()
	got := h.c.management.Run(t, "get", "loadbalancers", "-o", "jsonpath={.items[*].spec.service}")
	assertEqual(t, "load balancers", strings.Fields(strings.ReplaceAll(got, "default/", "")), services)
}

// journey runs the phases with the planned crashes, and returns the crash points that each phase passed.
func (h *crashHost) journey(t *testing.T, crashes crashPlan, s *crashSchedule) crashPlan {
	passed := crashPlan{}
	for _, phase := range phases {
		if crashes != nil && phase.onlyFor != nil && !slices.ContainsFunc(phase.onlyFor, func(name string) bool {
			return crashes[name] != nil
		}) {
			continue
		}
		kills := h.kills.Load()
		for _, p := range crashes[phase.name] {
			must(t, h.traps.Set(p))
		}
		defer func() {
			if t.Failed() {
				t.Logf("%s had planned crashes at %v", phase.name, crashes[phase.name])
			}
		}()
		phase.run(h, t)
		if t.Failed() {
			t.FailNow()
		}
		h.awaitService(t) // By then, the last step has finished too.
		var triggered, missed []crashpoint.Point
		for _, p := range crashes[phase.name] {
			if h.traps.Clear(p) {
				missed = append(missed, p)
			} else {
				triggered = append(triggered, p)
			}
		}
		eventually(t, func() error {
			if died := int(h.kills.Load() - kills); died != len(triggered) {
				return fmt.Errorf("the service has died %d times at %v", died, triggered)
			}
			return nil
		})
		h.awaitService(t)
		passed[phase.name] = h.traps.Trail()
		if crashes[phase.name] != nil {
			s.recordResults(t, phase.name, triggered, missed)
		}
	}
	h.assertNoLeftovers(t, h.before)
	return passed
}
