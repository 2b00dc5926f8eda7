//go:build e2e && linux

package e2e

import (
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/supervise"
)

func (m *computer) join(t *testing.T, token string) {
	t.Helper()
	m.launch(t, "exec "+computerWetdock+" node join "+token+" --foreground")
}

// awaitLog waits until the agent's output matches.
func (m *computer) awaitLog(t *testing.T, pattern string) {
	t.Helper()
	eventually(t, func() error {
		var log strings.Builder
		must(t, supervise.Tail(t.Context(), &log, m.box.LogDir(), "agent", 0, false))
		return matches(log.String(), pattern)
	})
}

func TestJoinedMachinesCleanThemselves(t *testing.T) {
	h := sharedHost(t)
	near, far := h.newOffice(t, 1), h.newOffice(t, 2)
	online, unknown, offline := near.newComputer(t, "online", "192.168.1.10"), near.newComputer(t, "unknown", "192.168.1.11"),
		far.newComputer(t, "offline", "192.168.1.10")
	f := &fleet{pristine: map[*computer][]string{}}
	h.deleteAfter(t, "away")
	f.cluster = h.applyCluster(t, "away", "{"+noMetricsServer+"}")
	token := h.Wetdock.Run(t, "node", "token", "away")
	for _, m := range []*computer{online, unknown, offline} {
		f.pristine[m] = m.state(t)
		m.join(t, token)
	}
	h.Wetdock.Run(t, "cluster", "scale", "away", "--joined-nodes", "3")
	f.startPods(t, pod("online", "online", helloImage), pod("offline", "offline", helloImage))

	f.forceDelete(t, "machine/away.unknown")
	unknown.awaitLog(t, "removed from its cluster")
	reconnect := far.addChain(t, "type filter hook forward priority filter - 1; drop")

	deletion := h.Wetdock.Try("cluster", "delete", "away", "--yes")
	must(t, deletion.Err)
	assertMatches(t, deletion.Stderr, "Machine offline has not cleaned itself yet")
	f.awaitPristine(t, online)
	removals := func(want string) {
		t.Helper()
		eventually(t, func() error {
			return succeeded(f.management.Try("get", "removals", "-o", "jsonpath={.items[*].spec.nodeName}"), want)
		})
	}
	removals("^offline$")
	offline.env.Run(t, "test", "-s", "/var/lib/agent/machine.json")

	reconnect()
	f.awaitPristine(t, offline)
	removals("^$")

	// A machine that the service does not know must not wipe itself, even now that its whole cluster is unknown.
	unknown.launch(t, "echo trying again; exec "+computerWetdock+" agent")
	unknown.awaitLog(t, "(?s)trying again.*removed from its cluster")
	unknown.wetdock.Run(t, "node", "leave", "--yes") // It would refuse on a machine that is clean.
	f.awaitPristine(t, unknown)
}
