//go:build e2e && linux

package e2e

import (
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func TestAPISourceRanges(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("client", "dev-1", busyboxImage))
	from := func(network *nstest.Host) rig.Tool {
		kubectl := c.kubectl
		kubectl.Argv = []string{"nsenter", "--net=" + network.Path(), rig.Upstream(t, "kubectl"), "--namespace", c.namespace, "--cache-dir",
			t.TempDir()}
		return kubectl
	}
	allowed, denied := from(c.newOffice(t, 1).router), from(c.internet)
	var watches []*rig.Process
	for _, kubectl := range []rig.Tool{allowed, denied} {
		watch := kubectl.Start(t, "get", "serviceaccounts", "--watch")
		watch.Await(t, "default")
		watches = append(watches, watch)
	}

	restrict := c.Wetdock.With("cluster", "restrict", "dev")
	assertFails(t, restrict.Try("--from", "198.51.100.6/30"), "198.51.100.4/30 for the range")
	t.Cleanup(func() { restrict.Run(t, "--off") })
	assertMatches(t, restrict.Run(t, "--from", "198.51.100.4/30"), "takes API requests only from 198.51.100.4/30")
	watches[1].Wait(t)
	c.kubectl.Run(t, "create", "serviceaccount", "later") // from the host itself
	watches[0].Await(t, "later")

	assertRestricted := func() {
		t.Helper()
		const reason = "your address " + internetAddress + " is in none.*wetdock cluster restrict"
		assertFails(t, denied.Try("get", "pods"), reason)
		assertFails(t, from(c.internet).Try("get", "pods"), reason) // It begins with discovery.
		must(t, allowed.Try("exec", "client", "--", "true").Err)
		// Only the API server itself gives this answer to plain text.
		must(t, succeeded(c.exec("client", "echo GET / HTTP/1.0 | nc $KUBERNETES_SERVICE_HOST 443"), "HTTP request to an HTTPS server"))
	}
	assertRestricted()
	c.killService(t)
	assertRestricted()
	c.Wetdock.Run(t, upShared...)
	assertMatches(t, restrict.Run(t), "only from 198.51.100.4/30")
	assertMatches(t, restrict.Run(t, "--off"), "from any address")
	eventually(t, func() error { return denied.Try("get", "pods").Err })
}
