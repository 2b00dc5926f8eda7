package forwarding

import (
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

// The tests that send packets through the guard are in the packages router and podnet.
func TestMain(m *testing.M) { nstest.Main(m) }

const state = "nft list ruleset; ip xfrm policy; cd /proc/sys/net/ipv4; grep . ip_forward conf/*/forwarding conf/*/accept_redirects"

type host struct {
	*nstest.Host
	t *testing.T
}

// newHost does not forward, but has each setting that a write to ip_forward would lose.
func newHost(t *testing.T) host {
	t.Parallel()
	h := host{nstest.NewHost(t), t}
	h.Run(`cd /proc/sys/net/ipv4; echo 0 >ip_forward; ip link add br0 type bridge; ip link add lan type veth peer name wan
		echo 0 >conf/all/accept_redirects; echo 1 >conf/lan/forwarding; echo 1 >conf/default/forwarding`)
	return h
}

func (h host) do(f func() error) {
	h.t.Helper()
	if err := netns.Do(h.Path(), f); err != nil {
		h.t.Error(err)
	}
}

func (h host) ensure(user string, earlier *Snapshot) (before *Snapshot) {
	h.t.Helper()
	h.do(func() (err error) {
		if before, err = Claim(user, earlier); err != nil {
			return err
		}
		return Ensure(h.t.Context(), user, before, `iifname "`+user+`"`)
	})
	return before
}

func (h host) release(user string, before *Snapshot) {
	h.t.Helper()
	h.do(func() error { return Release(h.t.Context(), user, before) })
}

func (h host) expect(script, want string) {
	h.t.Helper()
	if diff := cmp.Diff(want, h.Run("%s", script)); diff != "" {
		h.t.Error(diff)
	}
}

func TestTheLastToLeavePutsTheHostBack(t *testing.T) {
	h := newHost(t)
	was := h.Run(state)
	first, second := h.ensure("first", nil), h.ensure("second", nil)
	if diff := cmp.Diff(first, second); diff != "" {
		t.Errorf("the second user inherited another host: %s", diff)
	}
	for range 2 {
		h.release("first", first)
		if now := h.Run(state); strings.Contains(now, "first") || !strings.Contains(now, `iifname "second"`) ||
			!strings.Contains(now, "ip_forward:1") {
			t.Errorf("with the second user left, the host has:\n%s", now)
		}
	}
	h.release("second", second)
	h.expect(state, was)
}

func TestUsersMayLeaveAtOnce(t *testing.T) {
	h := newHost(t)
	was := h.Run(state)
	for range 3 {
		first, second := h.ensure("first", nil), h.ensure("second", nil)
		var wg sync.WaitGroup
		wg.Go(func() { h.release("first", first) })
		wg.Go(func() { h.release("second", second) })
		wg.Wait()
		h.expect(state, was)
	}
}

func TestOnlyWhatIsMissingIsWritten(t *testing.T) {
	h := newHost(t)
	first, second := h.ensure("first", nil), h.ensure("second", nil)
	for script, damage := range map[string]string{"nft --handle list ruleset": "true", state: "nft flush ruleset"} {
		was := h.Run("%s", script)
		h.Run("%s", damage)
		h.ensure("first", first)
		h.ensure("second", second)
		h.expect(script, was)
	}
}

func TestAGuardFromAnEarlierBootIsRemoved(t *testing.T) {
	h := newHost(t)
	old := &Snapshot{Boot: "earlier"}
	for _, user := range []string{"first", "second"} {
		h.do(func() error { return Ensure(t.Context(), user, old) })
	}
	h.Run("ip xfrm policy flush") // A saved rule set holds none.
	for _, user := range []string{"first", "second"} {
		if before := h.ensure(user, old); before != nil {
			t.Errorf("%s claims the host's own forwarding: %+v", user, before)
		}
	}
	h.expect("nft list ruleset; cat "+ipForward, "1")
}

func TestAUserThatComesAfterAFlushGuardsToo(t *testing.T) {
	h := newHost(t)
	h.ensure("first", nil)
	h.Run("nft flush ruleset")
	second := h.ensure("second", nil)
	if rules := h.Run("nft list ruleset"); !strings.Contains(rules, `iifname "second"`) {
		t.Errorf("forwarding was taken for the host's own:\n%s", rules)
	}
	h.release("second", second)
	h.expect("nft list ruleset; ip xfrm policy; cat "+ipForward, "0")
}
