package edge

import (
	"context"
	"flag"
	"net/netip"
	"os"
	"strings"
	"testing"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// The tests that send packets through the edge need routers, and are in that package.
func TestMain(m *testing.M) {
	// The command line, read later, overrides these.
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "40")
	nstest.Main(m)
}

const ipForward = "/proc/sys/net/ipv4/ip_forward"

var sample = Config{ServiceID: "abcdefghij", Network: netip.MustParsePrefix("10.208.0.0/13"), FrontDoorPort: 7443, DNSPort: 7453}

func ensure(t *testing.T, host *nstest.Host, e *Edge, c Config) {
	t.Helper()
	if err := netns.Do(host.Path(), func() error { return e.Ensure(t.Context(), c) }); err != nil {
		t.Fatal(err)
	}
}

func TestLinkNamesAreUniqueInTheLargestNetwork(t *testing.T) {
	network, seen := netip.MustParsePrefix("10.192.0.0/10"), map[string]bool{}
	for i := range 4096 {
		name := LinkName(sample.ServiceID, netip.PrefixFrom(ipam.Nth(network, i<<10), 22))
		if len(name) > 15 || seen[name] {
			t.Fatalf("block %d is named %s", i, name)
		}
		seen[name] = true
	}
}

func TestForwardingThatIsOnAfterARebootIsTheHostsOwn(t *testing.T) {
	host, e := nstest.NewHost(t), New(t.TempDir())
	host.Run("echo 0 > %s", ipForward)
	ensure(t, host, e, sample)
	r, err := e.load()
	if err != nil || r.Forwarding == nil {
		t.Fatalf("forwarding was not recorded: %+v, %v", r, err)
	}
	r.Forwarding.Boot = "an earlier one"
	if err := atomicfile.WriteJSON(e.statePath(), r); err != nil {
		t.Fatal(err)
	}
	host.Run("ip xfrm policy flush") // A saved rule set brings back only nftables.
	ensure(t, host, e, sample)
	if strings.Contains(host.Run("nft list ruleset"), "not_a_router") {
		t.Error("the host's own forwarding is blocked")
	}
	if err := netns.Do(host.Path(), func() error { return e.Remove(t.Context()) }); err != nil || host.Run("cat %s", ipForward) != "1" {
		t.Errorf("the host's own forwarding was turned off: %v", err)
	}
}

func TestANewNetworkReplacesTheOld(t *testing.T) {
	host, e, moved := nstest.NewHost(t), New(t.TempDir()), sample
	moved.Network = netip.MustParsePrefix("172.24.0.0/13")
	ensure(t, host, e, sample)
	ensure(t, host, e, moved)
	if state := host.Run("ip route; nft list ruleset"); strings.Contains(state, "10.208") || !strings.Contains(state, "unreachable 172.24.0.0/13") {
		t.Errorf("the host has:\n%s", state)
	}
}

func TestAnUnreadableStateFileIsKept(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2}`: "format 2",
		`{"version": 1, "serviceID": "x; flush ruleset"}`: "damaged",
		`{`: "damaged",
	} {
		e := New(t.TempDir())
		if err := os.WriteFile(e.statePath(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, err := range []error{e.Ensure(t.Context(), sample), e.Remove(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", text, err, want)
			}
		}
		if now, _ := os.ReadFile(e.statePath()); string(now) != text {
			t.Errorf("%s became %s", text, now)
		}
	}
}

func TestAnotherProcessKeepsTheAcceptsBehindNewRules(t *testing.T) {
	host, dir := nstest.NewHost(t), t.TempDir()
	service, frontDoor, public := New(dir), New(dir), sample
	onHost := func(f func(context.Context) error) {
		t.Helper()
		if err := netns.Do(host.Path(), func() error { return f(t.Context()) }); err != nil {
			t.Fatal(err)
		}
	}
	const policy, ban = "-P INPUT DROP", "-A INPUT -s 203.0.113.9/32 -j DROP"
	host.Run("iptables %s", policy)
	public.Public = true
	ensure(t, host, service, public)
	before := host.Run("iptables -S INPUT")

	host.Run("iptables %s", ban)
	onHost(frontDoor.FollowFirewall)
	if got, want := host.Run("iptables -S INPUT"),
		strings.Replace(before, policy, policy+"\n"+ban, 1); got != want || !strings.Contains(got, "ACCEPT") {
		t.Errorf("the chain is\n%s\nwant\n%s", got, want)
	}

	onHost(service.Remove)
	onHost(frontDoor.FollowFirewall)
	if left := host.Run("iptables -S INPUT; ls %s", dir); left != policy+"\n"+ban {
		t.Errorf("this is left:\n%s", left)
	}
}

func TestAnotherProcessClosesAPortThatTheFirewallDenies(t *testing.T) {
	host, dir, c := newEdgeHost(t), t.TempDir(), sample
	ports := []OpenPort{{Port{Number: 80}, []netipx.IPRange{Everyone}}, {Port{Number: 3306}, []netipx.IPRange{Everyone}}}
	for n, addr := range []string{"203.0.113.1", "203.0.113.8"} { // Only the first is the host's.
		c.Services = append(c.Services, Service{
			Address: netip.MustParseAddr(addr), Virtual: ipam.Nth(ipam.BalancingOf(c.Network).Virtual, n+1),
			Block: someBlocks[0], Ports: ports,
		})
	}
	expect := func(want string) {
		t.Helper()
		got := host.Run(`nft list map inet wetdock-%s translate | grep -o '"203[^:]*' | tr -d '" ' | LC_ALL=C sort | xargs`, c.ServiceID)
		if got != want {
			t.Errorf("the open ports are %s, want %s", got, want)
		}
	}
	const others = "203.0.113.1.tcp.80 203.0.113.8.tcp.3306 203.0.113.8.tcp.80"
	ensure(t, host, New(dir), c)

	host.Run("iptables -A INPUT -p tcp --dport 3306 -j DROP")
	for range 2 {
		if err := netns.Do(host.Path(), func() error { return New(dir).FollowFirewall(t.Context()) }); err != nil {
			t.Fatal(err)
		}
		expect(others)
	}
	host.Run("iptables -F")
	ensure(t, host, New(dir), c)
	expect("203.0.113.1.tcp.3306 " + others)
}
