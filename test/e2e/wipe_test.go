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

// logs waits until the agent's output matches.
func (m *computer) logs(t *testing.T, pattern string) {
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
	online, unknown, offline := near.newComputer(t, "online", "192.168.1.10"), near.newComputer(t, "unknown", "192.168.1.11"), far.newComputer(t, "offline", "192.168.1.10")
	f := &fleet{pristine: map[*computer][]string{}}
	h.deleteAfter(t, "away")
	f.cluster = h.declare(t, "away", "{"+lean+"}")
	token := h.Wetdock.Run(t, "node", "token", "away")
	for _, m := range []*computer{online, unknown, offline} {
		f.pristine[m] = m.state(t)
		m.join(t, token)
	}
	h.Wetdock.Run(t, "cluster", "scale", "away", "--joined-nodes", "3")
	f.start(t, pod("online", "online", helloImage), pod("offline", "offline", helloImage))

	f.strip(t, "machine/away.unknown")
	unknown.logs(t, "removed from its cluster")
	reconnect := far.rules(t, "type filter hook forward priority filter - 1; drop")

	deletion := h.Wetdock.Try("cluster", "delete", "away", "--yes")
	must(t, deletion.Err)
	mentions(t, deletion.Stderr, "Machine offline has not cleaned itself yet")
	f.awaitPristine(t, online)
	removals := func(want string) {
		t.Helper()
		eventually(t, func() error {
			return printed(f.management.Try("get", "removals", "-o", "jsonpath={.items[*].spec.nodeName}"), want)
		})
	}
	removals("^offline$")
	offline.env.Run(t, "test", "-s", "/var/lib/agent/machine.json")

	reconnect()
	f.awaitPristine(t, offline)
	removals("^$")

	// To be unknown is no order, not even now that the whole cluster is.
	unknown.launch(t, "echo trying again; exec "+computerWetdock+" agent")
	unknown.logs(t, "(?s)trying again.*removed from its cluster")
	unknown.wetdock.Run(t, "node", "leave", "--yes") // It would refuse on a machine that is clean.
	f.awaitPristine(t, unknown)
}
