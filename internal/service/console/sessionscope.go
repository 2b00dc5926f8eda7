//go:build linux

package console

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// A browser sends a host's cookies to all of its ports, and thus to a load balancer that has the console's address or name. Wherever
// that cannot be ruled out, a session's pages are below a random path, and its cookie is limited to that path.
//
// A session's scope is that path, or else the address at which the session began. The session is valid in no other scope.

const loopbackScope = "loopback"

var sessionPath = regexp.MustCompile(`^/s/[a-z2-7]{26}/`)

type baseKey struct{}

// belowSessionPath serves the same pages below a session's path as without it.
func belowSessionPath(pages http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		base := strings.TrimSuffix(sessionPath.FindString(r.URL.Path), "/")
		http.StripPrefix(base, pages).ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), baseKey{}, base)))
	})
}

func baseOf(r *http.Request) string {
	base, _ := r.Context().Value(baseKey{}).(string)
	return base
}

func newSessionPath() string { return "/s/" + strings.ToLower(rand.Text()[:26]) }

// addressScope returns "" if a load balancer could answer on another port of the host that the browser asked for. For
// a name, or an address in front of NAT, the console cannot know where other ports lead.
func (v *pageView) addressScope() (string, error) {
	host := (&url.URL{Host: v.r.Host}).Hostname()
	asked, _ := netip.ParseAddr(host)
	if host == "localhost" || asked.IsLoopback() {
		return loopbackScope, nil
	}
	local, _ := v.r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !asked.IsValid() || asked != local.AddrPort().Addr().Unmap() {
		return "", nil
	}
	var pools v1.AddressPoolList
	if err := v.console.Management.List(v.ctx, &pools); err != nil || inPool(pools.Items, asked) {
		return "", err
	}
	return asked.String(), nil
}

// inPool reports whether a load balancer may get packets for the address.
func inPool(pools []v1.AddressPool, addr netip.Addr) bool {
	return slices.ContainsFunc(pools, func(p v1.AddressPool) bool {
		span, err := ipam.ParseRange(p.Spec.Range)
		return err == nil && span.Contains(addr) || p.Spec.LocalAddress == addr.String() || p.Status.LocalAddress == addr.String()
	})
}

// RevokeExposedSessions revokes the sessions that began at an address which has since been put in a pool. Their cookies
// are already refused from that moment; this keeps them invalid after the pool is deleted.
func (c *Console) RevokeExposedSessions(ctx context.Context) error {
	var pools v1.AddressPoolList
	if err := c.Management.List(ctx, &pools); err != nil {
		return err
	}
	return c.Sessions.RevokeAddresses(ctx, func(addr netip.Addr) bool { return inPool(pools.Items, addr) })
}
