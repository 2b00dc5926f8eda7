package edge

import (
	"flag"
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/ipam"
	"github.com/wetdock/wetdock/internal/netns"
	"github.com/wetdock/wetdock/internal/nstest"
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
	if err := atomicfile.WriteJSON(e.recordPath(), r); err != nil {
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

func TestAnUnreadableRecordIsKept(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2}`: "format 2",
		`{"version": 1, "serviceID": "x; flush ruleset"}`: "damaged",
		`{`: "damaged",
	} {
		e := New(t.TempDir())
		if err := os.WriteFile(e.recordPath(), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		for _, err := range []error{e.Ensure(t.Context(), sample), e.Remove(t.Context())} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", text, err, want)
			}
		}
		if now, _ := os.ReadFile(e.recordPath()); string(now) != text {
			t.Errorf("%s became %s", text, now)
		}
	}
}
