//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/rig"
)

func TestBadJoinIsRefused(t *testing.T) {
	c := dev(t)
	office := c.newOffice(t, 1)
	m := office.newComputer(t, "laptop", "192.168.1.10")
	tokens := c.Wetdock.With("node", "token", "dev")
	good := rig.Get[userapi.TokenInfo](t, tokens)
	state := func() []any { return []any{m.state(t), c.management.Run(t, "get", "machines", "-o", "name")} }
	before := state()
	assertRefuses := func(t *testing.T, token, name, wantStderr string) {
		t.Helper()
		r := m.wetdock.WithInput(token).Try("node", "join", "-", "--name", name, "--foreground")
		assertFails(t, r, wantStderr)
		if strings.HasPrefix(token, "wetdock") && strings.Contains(r.Stderr, token) {
			t.Error("the message repeats the token")
		}
	}

	t.Run("expired", func(t *testing.T) {
		short := rig.Get[userapi.TokenInfo](t, tokens, "--ttl", "1s")
		<-time.After(time.Until(short.Expires.Add(time.Second)))
		assertRefuses(t, short.Token, "n", "expired")
	})
	t.Run("revoked", func(t *testing.T) {
		byID, byText := rig.Get[userapi.TokenInfo](t, tokens), rig.Get[userapi.TokenInfo](t, tokens)
		assertMatches(t, tokens.Run(t, "--list"), byID.ID, byText.ID)
		tokens.Run(t, "--revoke", byID.ID)
		tokens.Run(t, "--revoke", byText.Token)
		if list := tokens.Run(t, "--list"); strings.Contains(list, byID.ID) || !strings.Contains(list, good.ID) {
			t.Errorf("want %s and not %s in:\n%s", good.ID, byID.ID, list)
		}
		assertRefuses(t, byID.Token, "n", "revoked")
		assertRefuses(t, byText.Token, "n", "revoked")
	})
	t.Run("mistyped", func(t *testing.T) {
		half := len(good.Token) / 2
		assertRefuses(t, good.Token[:half]+good.Token[half+1:], "n", "mistyped")
		assertRefuses(t, good.Token[:half], "n", "mistyped")
	})
	t.Run("of another tool", func(t *testing.T) { assertRefuses(t, "abcdef.0123456789abcdef", "n", "not a wetdock token") })
	t.Run("of another service", func(t *testing.T) {
		other := newHost(t, nstest.NewHost(t))
		other.serve(t, upShared[1:]...)
		other.Wetdock.Run(t, "cluster", "create", "dev")
		assertRefuses(t, other.Wetdock.Run(t, "node", "token", "dev"), "n", "another service")
	})
	t.Run("a wrong CA", func(t *testing.T) {
		// The office ends TLS itself, as some firewalls do.
		serveTLS(t, rig.NetworkOf(t, office.router.PID).Listen("192.168.1.1:7443"),
			http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
				t.Error("the machine sent a request to a server that it cannot trust")
			}), wire.ServiceName)
		office.addChain(t, fmt.Sprintf("type nat hook prerouting priority dstnat; ip daddr %s dnat to 192.168.1.1", hostAddress))
		assertRefuses(t, good.Token, "n", `\bCA\b`)
	})
	t.Run("no way to the service", func(t *testing.T) {
		office.addChain(t, "type filter hook forward priority filter; reject")
		assertRefuses(t, good.Token, "n", frontDoor)
	})
	t.Run("a taken name", func(t *testing.T) { assertRefuses(t, good.Token, "dev-1", "taken") })
	t.Run("a bad name", func(t *testing.T) { assertRefuses(t, good.Token, "my laptop", "name") })
	t.Run("no systemd", func(t *testing.T) { assertFails(t, m.wetdock.Try("node", "join", good.Token), "--foreground") })
	assertEqual(t, "the machine and the service's Machines", state(), before)
}
