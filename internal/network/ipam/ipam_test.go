package ipam

import (
	"flag"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line, read later, overrides it.
	os.Exit(m.Run())
}

func TestPickNetwork(t *testing.T) {
	for name, c := range map[string]struct {
		taken []netip.Prefix
		want  string
	}{
		"a free host":           {nil, "10.208.0.0/13"},
		"one address in it":     {prefixes("10.210.3.4/32"), "10.216.0.0/13"},
		"a VPN with all of ten": {prefixes("10.0.0.0/8"), "172.24.0.0/13"},
		"only smaller is left":  {prefixes("10.0.0.0/8", "172.16.0.0/12", "100.64.0.0/10"), "198.18.0.0/16"},
	} {
		if got, err := PickNetwork(c.taken); err != nil || got.String() != c.want {
			t.Errorf("%s: got %s, %v; want %s", name, got, err, c.want)
		}
	}
	if _, err := PickNetwork(prefixes("0.0.0.0/0")); err == nil || !strings.Contains(err.Error(), "--network") {
		t.Errorf("with everything taken: %v", err)
	}
}

func TestPickRangesPrefersTheDefaults(t *testing.T) {
	pods, services, err := PickRanges(prefixes("10.208.0.0/13", "192.168.1.0/24"))
	if err != nil || pods != defaultPods || services != defaultServices {
		t.Errorf("got %s, %s, %v", pods, services, err)
	}
	if _, _, err := PickRanges(prefixes("0.0.0.0/0")); err == nil {
		t.Error("ranges were found where everything is taken")
	}
}

func TestPickedRangesOverlapNothing(t *testing.T) {
	pools := slices.Concat(networkPools, podPools, servicePools)
	inPools := rapid.Custom(func(t *rapid.T) netip.Prefix {
		pool := rapid.SampledFrom(pools).Draw(t, "pool")
		a := Nth(pool, rapid.IntRange(0, subnetCount(pool, 32)-1).Draw(t, "n"))
		return netip.PrefixFrom(a, rapid.IntRange(8, 32).Draw(t, "bits")).Masked()
	})
	rapid.Check(t, func(t *rapid.T) {
		taken := rapid.SliceOfN(inPools, 0, 12).Draw(t, "taken")
		claim := func(p netip.Prefix) {
			if p != p.Masked() || p.Overlaps(nodeAPI) || slices.ContainsFunc(taken, p.Overlaps) {
				t.Fatalf("picked %s", p)
			}
			taken = append(taken, p)
		}
		if network, err := PickNetwork(taken); err == nil {
			claim(network)
			if err := CheckNetwork(network); err != nil || slices.ContainsFunc(commonRanges, network.Overlaps) {
				t.Fatalf("picked %s: %v", network, err)
			}
		}
		if pods, services, err := PickRanges(taken); err == nil {
			claim(pods)
			claim(services)
		}
	})
}

func TestCheckNetwork(t *testing.T) {
	for text, want := range map[string]string{
		"fd00::/64":      "not an IPv4 range",
		"10.208.0.1/13":  "write 10.208.0.0/13",
		"10.0.0.0/8":     "wrong size",
		"10.0.0.0/22":    "wrong size",
		"198.18.0.0/15":  "API server",
		"169.254.0.0/16": "link-local",
	} {
		if err := CheckNetwork(netip.MustParsePrefix(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestBlocksFillTheNetworkAndAreReused(t *testing.T) {
	network := netip.MustParsePrefix("10.208.0.0/19")
	var used []netip.Prefix
	for range 5 {
		block, err := NextBlock(network, used)
		if err != nil || block.Contains(HostAddress(network)) || !network.Contains(RouterAddress(block)) ||
			slices.ContainsFunc(used, block.Overlaps) {
			t.Fatalf("after %v: %s, %v", used, block, err)
		}
		used = append(used, block)
	}
	if _, err := NextBlock(network, used); err == nil || !strings.Contains(err.Error(), "full with 5 clusters") {
		t.Errorf("when full: %v", err)
	}
	if block, _ := NextBlock(network, slices.Concat(used[:3], used[4:])); block != used[3] {
		t.Errorf("got %s, want the freed %s", block, used[3])
	}
}

func TestMachinesNeverShare(t *testing.T) {
	block, podRange := netip.MustParsePrefix("10.208.4.0/22"), netip.MustParsePrefix("10.244.0.0/21")
	rapid.Check(t, func(t *rapid.T) {
		var addresses []netip.Addr
		var ranges []netip.Prefix
		for _, remove := range rapid.SliceOfN(rapid.IntRange(0, 40), 0, 60).Draw(t, "steps") {
			if remove < len(addresses) {
				addresses, ranges = slices.Delete(addresses, remove, remove+1), slices.Delete(ranges, remove, remove+1)
				continue
			}
			a, pods, err := NextMachine(block, podRange, addresses)
			if (err != nil) != (len(addresses) == 8) {
				t.Fatalf("with %d machines: %v", len(addresses), err)
			}
			if err != nil {
				continue
			}
			if !block.Contains(a) || a.Compare(RouterAddress(block)) <= 0 || slices.Contains(addresses, a) ||
				!podRange.Contains(pods.Addr()) || slices.ContainsFunc(ranges, pods.Overlaps) {
				t.Fatalf("got %s and %s beside %v and %v", a, pods, addresses, ranges)
			}
			addresses, ranges = append(addresses, a), append(ranges, pods)
		}
	})
}

func TestNextMachineSaysWhatIsFull(t *testing.T) {
	block := netip.MustParsePrefix("10.208.4.0/22")
	var all []netip.Addr
	for i := range 1024 {
		all = append(all, Nth(block, i))
	}
	for podRange, want := range map[string]string{
		"10.244.0.0/16": "pod range 10.244.0.0/16 is full",
		"10.244.0.0/25": "pod range 10.244.0.0/25 is full",
		"10.240.0.0/12": "block 10.208.4.0/22 is full with 1021 machines",
	} {
		if _, _, err := NextMachine(block, netip.MustParsePrefix(podRange), all); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestNthStaysInside(t *testing.T) {
	p := netip.MustParsePrefix("10.96.0.0/16")
	for n, want := range map[int]string{10: "10.96.0.10", 65535: "10.96.255.255", 65536: "invalid IP", -1: "invalid IP"} {
		if got := Nth(p, n).String(); got != want {
			t.Errorf("Nth(%d) = %s, want %s", n, got, want)
		}
	}
}
