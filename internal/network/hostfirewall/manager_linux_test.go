package hostfirewall

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

var sample = []Rule{
	{Chain: Input, In: "wdabc*", Protocol: "tcp", Port: 7443},
	{Chain: Forward, In: "wdabc*"},
	{Chain: Forward, Out: "wdabc*", Established: true},
}

type fixture struct {
	t *testing.T
	*nstest.Host
	dir     string
	manager *Manager
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, Host: nstest.NewHost(t), dir: t.TempDir()}
	f.manager = New(f.dir, "owner")
	return f
}

func (f *fixture) try(rules ...Rule) error {
	return netns.Do(f.Path(), func() error { return f.manager.Ensure(f.t.Context(), rules) })
}

func (f *fixture) ensure(rules ...Rule) {
	f.t.Helper()
	if err := f.try(rules...); err != nil {
		f.t.Fatal(err)
	}
}

// remove acts as a new process would.
func (f *fixture) remove() {
	f.t.Helper()
	if err := netns.Do(f.Path(), func() error { return New(f.dir, "owner").Remove(f.t.Context()) }); err != nil {
		f.t.Fatal(err)
	}
	if left, _ := os.ReadDir(f.dir); len(left) > 0 {
		f.t.Errorf("state files are left: %v", left)
	}
}

func (f *fixture) expectTags(list string, want int) {
	f.t.Helper()
	if out := f.Run("%s", list); strings.Count(out, "wetdock:owner:") != want {
		f.t.Errorf("want %d of wetdock's rules in:\n%s", want, out)
	}
}

func TestEachFirewallAdmitsJustTheRules(t *testing.T) {
	const nftList, nftFlush = "nft --stateless list ruleset", "nft flush ruleset; "
	for name, c := range map[string]struct{ load, list string }{
		"iptables-nft policy": {"iptables-nft -F; iptables-nft -P INPUT DROP; iptables-nft -P FORWARD DROP", "iptables-nft -S"},
		"iptables-legacy policy": {
			`iptables-legacy -F; iptables-legacy -P INPUT DROP; iptables-legacy -P FORWARD DROP
			iptables-legacy -A INPUT -p tcp --dport 22 -m comment --comment 'a "-j" DROP' -j ACCEPT`, "iptables-legacy -S"},
		"iptables reject in a chain": {
			nftFlush + "iptables-nft -N last; iptables-nft -A last -j REJECT; iptables-nft -A INPUT -j last; iptables-nft -A FORWARD -g last", "iptables-nft -S"},
		"nftables policy": {nftFlush + `nft 'table inet my.wall {
			chain in { type filter hook input priority 0; policy drop; tcp dport 22 accept; }
			chain through { type filter hook forward priority 0; policy drop; }
		}'`, nftList},
		"nftables reject": {nftFlush + `nft 'table ip filter {
			chain last { counter reject; }
			chain input { type filter hook input priority 0; jump last; }
			chain forward { type filter hook forward priority 0; counter drop; }
		}'`, nftList},
		"nftables under iptables' names": {nftFlush + `nft 'table ip filter {
			chain INPUT { type filter hook input priority 0; policy drop; ct state vmap { established : accept, invalid : drop }; }
			chain FORWARD { type filter hook forward priority 0; policy drop; }
		}'`, nftList},
		"Tailscale in its nftables mode": {nftFlush + `nft 'table ip filter {
			chain ts-forward { iifname "tailscale0" counter meta mark set meta mark & 0xff00ffff ^ 0x40000; }
			chain INPUT { type filter hook input priority 0; policy drop; }
			chain FORWARD { type filter hook forward priority 0; policy drop; counter jump ts-forward; }
		}'`, nftList},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			machine := nstest.NewHost(t)
			f.Connect("wdabc1", "10.208.0.1/24", machine, "eth0", "10.208.0.2/24")
			f.Listen(":7443")
			f.Listen(":7444")
			f.Run("%s", c.load)
			before := f.Run("%s", c.list)
			for range 2 { // The second round follows a reload.
				f.Run("%s", c.load)
				f.ensure(sample...)
				f.ensure(sample...)
				f.expectTags(c.list, 3)
				if !connects(machine, "10.208.0.1:7443", 20*time.Second) || connects(machine, "10.208.0.1:7444", 200*time.Millisecond) {
					t.Errorf("just port 7443 should be open:\n%s", f.Run("%s", c.list))
				}
			}
			f.ensure(sample[1], sample[1])
			f.expectTags(c.list, 1)
			f.remove()
			if after := f.Run("%s", c.list); after != before {
				t.Errorf("the firewall was\n%s\nand is\n%s", before, after)
			}
		})
	}
}

func connects(from *nstest.Host, addr string, limit time.Duration) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	c, err := from.Dial(ctx, "tcp", addr)
	if err == nil {
		c.Close()
	}
	return err == nil
}

func TestNothingIsAddedWhereNothingDrops(t *testing.T) {
	for name, load := range map[string]string{
		"no firewall":       "true",
		"Debian's default":  `nft 'table inet filter { chain input { type filter hook input priority 0; }; }'`,
		"one port is shut":  `nft 'table inet filter { chain input { type filter hook input priority 0; tcp dport 9 drop; }; }'`,
		"bans":              "iptables -N bans; iptables -A INPUT -j bans; iptables -A bans -s 192.0.2.9 -j REJECT",
		"other packets":     "iptables -A INPUT -p tcp -m multiport --dports 22,80:90 -j DROP; iptables -A INPUT -p udp -j DROP; iptables -A INPUT -i eth+ -j DROP",
		"invalid packets":   "iptables -A FORWARD -m conntrack --ctstate INVALID -j DROP",
		"only IPv6 is shut": "ip6tables -P INPUT DROP",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const state = "nft --stateless list ruleset; cat /proc/net/ip_tables_names"
			f := newFixture(t)
			f.Run("%s", load)
			before := f.Run(state)
			f.ensure(sample...)
			if after := f.Run(state); after != before {
				t.Errorf("the firewall was\n%s\nand is\n%s", before, after)
			}
		})
	}
}

func TestComesAfterDockerAndRulesThatAreAddedLater(t *testing.T) {
	f := newFixture(t)
	f.Run("iptables -P FORWARD DROP")
	f.ensure(sample...)
	f.expectTags("iptables -S FORWARD", 2)
	f.Run("iptables -N DOCKER-USER; iptables -A DOCKER-USER -j RETURN; iptables -I FORWARD -j DOCKER-USER")
	f.Run("iptables -A FORWARD -d 192.0.2.9 -j DROP")
	f.ensure(sample...)
	f.expectTags("iptables -S FORWARD | tail -2", 2)
	f.expectTags("iptables -S", 2)
	f.Run("iptables -P FORWARD ACCEPT")
	f.ensure(sample...)
	f.expectTags("iptables -S", 0)
}

func TestAPublicPortIsOpenedForIPv6Too(t *testing.T) {
	f := newFixture(t)
	f.Run("ip6tables -P INPUT DROP")
	f.ensure(sample[0], Rule{Chain: Input, Protocol: "tcp", Port: 7443})
	f.expectTags("ip6tables -S", 1)
	f.remove()
	f.expectTags("ip6tables -S", 0)
}

func TestAnotherOwnersRulesStay(t *testing.T) {
	f := newFixture(t)
	f.Run("iptables -P FORWARD DROP")
	f.ensure(sample...)
	other := New(t.TempDir(), "own")
	for _, rules := range [][]Rule{sample, nil} {
		if err := netns.Do(f.Path(), func() error { return other.Ensure(t.Context(), rules) }); err != nil {
			t.Fatal(err)
		}
		f.expectTags("iptables -S", 2)
	}
}

func TestASettledHostRunsNoCommand(t *testing.T) {
	f := newFixture(t)
	f.Run("iptables -P FORWARD DROP")
	f.ensure(sample...)
	f.ensure(sample...)
	t.Setenv("PATH", "")
	f.ensure(sample...)
}

func TestBadRulesAreRefused(t *testing.T) {
	f := newFixture(t)
	for want, r := range map[string]Rule{
		"input or forward": {Chain: "output", In: "a"},
		"a link's name":    {Chain: Input, In: "a -j DROP"},
		"may end in":       {Chain: Input, In: "*"},
		"no output link":   {Chain: Input, Out: "a"},
		"tcp or udp":       {Chain: Input, In: "a", Protocol: "gre"},
		"needs a protocol": {Chain: Input, Port: 1},
		"a link or a port": {Chain: Forward},
	} {
		if err := f.try(r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", r, err, want)
		}
	}
}
