//go:build e2e && linux

package e2e

import (
	"net/url"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/wetdock/wetdock/test/browser"
)

// Load balancers may share the console's address here, so the session cookie is restricted to its own path.
func TestConsoleBesideLoadBalancers(t *testing.T) {
	h := sharedHost(t)
	earlier := h.NewConsoleClient(t, consoleOrigin).SignIn(t, h.Wetdock.Run(t, "console"))
	(&cluster{host: h, management: h.Management(t)}).createPool(t, "only", hostAddress)
	assertPage(t, "a session from before the pool", earlier.Get(t, "/projects/default/pools"), 303, "^/sign-in")
	v := h.NewConsoleClient(t, consoleOrigin).SignIn(t, h.Wetdock.Run(t, "console"))
	assertPage(t, "the pools", v.Get(t, "/projects/default/pools"), 200, "only")
	assertEqual(t, "the cookies that a load balancer gets",
		len(v.Client.Jar.Cookies(&url.URL{Scheme: "https", Host: hostAddress, Path: "/"})), 0)

	b := browser.Start(t)
	b.OpenPastWarning(h.Wetdock.Run(t, "console"))
	b.Await("#how", "This link signs you in")
	b.Press(kb.Enter)
	b.Await("#cluster-dev .badge", "Ready")
	const list = consoleOrigin + "/projects/default/clusters"
	eventually(t, func() error { return matches(browser.Eval[string](b, "location.href"), "^"+list+"$") })

	// The address works as a bookmark, and its page follows changes.
	b.Open(list + "/dev/connect")
	b.Await(".details", "All traffic is encrypted")
	h.Wetdock.Run(t, "cluster", "protect", "dev")
	defer h.Wetdock.Run(t, "cluster", "protect", "dev", "--off")
	b.Await(".facts", "Protected from deletion")
	b.Click(`button[aria-label="Sign out"]`)
	b.Await(".notice", "You are signed out")
	b.Open(list)
	b.Await("#how", "wetdock console")
}
