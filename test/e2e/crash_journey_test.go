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
	h.awaitService(t)
	// Those backups would spring traps at moments that no phase controls.
	h.Wetdock.Run(t, "backup", "schedule", "--management", "off")
	h.before = h.baseline(t)
	return h
}

// command is for one that waits for its result. Every start of the service makes the cluster Ready anew, so a trap at that
// step can spring before the command has made its change. It must then say that the service is away, and is given again.
func (h *crashHost) command(t *testing.T, args ...string) {
	t.Helper()
	var r rig.Result
	eventually(t, func() error {
		if r = h.Wetdock.Try(args...); matches(r.Stderr, `wetdock: the service (at \S+ does not answer|broke off its check)`) == nil {
			return r.Err
		}
		return nil
	})
	must(t, r.Err)
}

// phases are a cluster's life. Each fails unless its work is finished, and done only once.
var phases = []struct {
	name string
	// onlyFor lets a journey pass over the phase unless one of these has a crash.
	onlyFor []string
	run     func(*crashHost, *testing.T)
}{
	{"create", nil, func(h *crashHost, t *testing.T) {
		h.c, h.urls = h.declare(t, "dev", `{version: "1.33", nodes: 1, `+lean+"}"), nil
		h.hasNodes(t, "node/dev-1")
	}},
	{"upgrade", []string{"upgrade"}, (*crashHost).upgrades},
	{"stop and start", []string{"stop and start"}, (*crashHost).stopsAndStarts},
	{"expose", []string{"expose", "withdraw", "delete"}, func(h *crashHost, t *testing.T) {
		h.c.start(t, pod("web", "dev-1", helloImage))
		h.urls = []string{h.c.publish(t, "first"), h.c.publish(t, "second")}
		h.hasBalancers(t, "first", "second")
	}},
	{"back up", []string{"back up", "restore"}, (*crashHost).backUp},
	{"rotate", []string{"rotate"}, func(h *crashHost, t *testing.T) {
		h.c.rotates(t, func() {
			h.ask(t, "cluster", "rotate", "dev", "--now")
			h.c.awaitOperation(t, `^rotation.*\|Succeeded`)
			h.awaitService(t)
		})
		h.c.becomes(t, "Ready")
	}},
	{"restore", []string{"restore"}, (*crashHost).restore},
	{"scale up", []string{"scale up", "scale down"}, func(h *crashHost, t *testing.T) {
		h.command(t, "cluster", "scale", "dev", "--nodes", "2")
		h.hasNodes(t, "node/dev-1", "node/dev-2")
	}},
	{"scale down", []string{"scale up", "scale down"}, func(h *crashHost, t *testing.T) {
		h.command(t, "cluster", "scale", "dev", "--nodes", "1")
		h.hasNodes(t, "node/dev-1")
	}},
	{"withdraw", []string{"withdraw"}, func(h *crashHost, t *testing.T) {
		h.c.kubectl.Run(t, "delete", "service/first")
		h.isClosed(t, h.urls[0])
		h.answersAt(t, h.urls[1])
		h.hasBalancers(t, "second")
	}},
	{"project", []string{"project"}, (*crashHost).makesAndDeletesAProject},
	{"delete", nil, func(h *crashHost, t *testing.T) {
		// To the service, this record is a joined machine that is offline.
		id, cluster := randomid.New(), h.status(t, "dev").Status
		address := ipam.Nth(netip.MustParsePrefix(cluster.Network.NodeRange), 100)
		h.c.management.WithInput(fmt.Sprintf(`{apiVersion: wetdock.io/v1, kind: Machine,
metadata: {name: dev.away, finalizers: [wetdock.io/cleanup], labels: {wetdock.io/cluster-id: %[2]q}},
spec: {id: %[1]q, cluster: dev, clusterID: %[2]q, nodeName: away, type: Joined, address: %[3]s, podRange: 10.244.99.0/24, architecture: amd64}}`,
			id, cluster.ID, address)).Run(t, "create", "--validate=false", "-f", "-")
		h.command(t, "cluster", "delete", "dev", "--yes")
		h.c.management.Run(t, "wait", "backup/dev-last-"+cluster.ID, "--for=condition=Ready", "--timeout=0")
		for _, url := range h.urls {
			h.isClosed(t, url)
		}
		h.c.management.Run(t, "delete", "removal", id) // Its order must have outlived the cluster.
		h.c.management.Run(t, "delete", "backups", "--all")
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

// journey goes through the phases with the planned crashes, and returns the points that each has passed.
func (h *crashHost) journey(t *testing.T, crashes plan, s *schedule) plan {
	trails := plan{}
	for _, phase := range phases {
		if crashes != nil && phase.onlyFor != nil && !slices.ContainsFunc(phase.onlyFor, func(name string) bool { return crashes[name] != nil }) {
			continue
		}
		kills := h.kills.Load()
		for _, p := range crashes[phase.name] {
			must(t, h.traps.Set(p))
		}
		defer func() {
			if t.Failed() {
				t.Logf("%s had traps at %v", phase.name, crashes[phase.name])
			}
		}()
		if phase.run(h, t); t.Failed() {
			t.FailNow()
		}
		h.awaitService(t) // By then, the last step has come to its end too.
		var sprung, missed []crashpoint.Point
		for _, p := range crashes[phase.name] {
			if h.traps.Clear(p) {
				missed = append(missed, p)
			} else {
				sprung = append(sprung, p)
			}
		}
		eventually(t, func() error {
			if died := int(h.kills.Load() - kills); died != len(sprung) {
				return fmt.Errorf("the service has died %d times at %v", died, sprung)
			}
			return nil
		})
		h.awaitService(t)
		if trails[phase.name] = h.traps.Trail(); crashes[phase.name] != nil {
			s.note(t, phase.name, sprung, missed)
		}
	}
	h.isBackTo(t, h.before)
	return trails
}
