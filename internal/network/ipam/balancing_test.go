package ipam

import (
	"net/netip"
	"strings"
	"testing"

	"go4.org/netipx"
	"pgregory.net/rapid"
)

func TestParseRange(t *testing.T) {
	for text, want := range map[string]string{
		"192.0.2.7":                   "192.0.2.7",
		" 192.0.2.16 / 28\r\n":        "192.0.2.16/28",
		"192.0.2.10 - 192.0.2.20":     "192.0.2.10-192.0.2.20",
		"192.0.2.17/28":               "write 192.0.2.16/28, or 192.0.2.17",
		"192.0.2.20-192.0.2.10":       "is not a range",
		"":                            "is not a range",
		"2001:db8::/120":              "not IPv4",
		"10.0.0.0/15":                 "at most 65536",
		"127.0.0.0/24":                "loopback",
		"169.253.255.250-169.254.0.1": "link-local",
	} {
		r, err := ParseRange(text)
		if err == nil && FormatRange(r) != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, %v; want %q", text, r, err, want)
		}
	}
}

func TestAWrittenRangeReadsBack(t *testing.T) {
	block := netip.MustParsePrefix("172.16.0.0/16")
	rapid.Check(t, func(t *rapid.T) {
		first := rapid.IntRange(0, LargestPool-1).Draw(t, "first")
		last := rapid.IntRange(first, LargestPool-1).Draw(t, "last")
		r := netipx.IPRangeFrom(Nth(block, first), Nth(block, last))
		if got, err := ParseRange(FormatRange(r)); err != nil || got != r || Size(r) != int64(last-first+1) {
			t.Fatalf("%v of size %d reads as %v, %v", r, Size(r), got, err)
		}
	})
}

func TestNoBlockReachesTheLoadBalancers(t *testing.T) {
	for _, bits := range []int{smallestNetworkBits, 16} {
		network := netip.PrefixFrom(netip.MustParseAddr("10.208.0.0"), bits)
		b := BalancingOf(network)
		used := []netip.Prefix{b.External, b.Internal, b.Virtual, netip.PrefixFrom(b.Host, 32)}
		for i, p := range used {
			if !b.All.Contains(p.Addr()) || i > 0 && p.Overlaps(used[i-1]) || !network.Contains(p.Addr()) {
				t.Errorf("%s is divided into %+v", network, b)
			}
		}
		var blocks []netip.Prefix
		for block, err := NextBlock(network, nil); err == nil; block, err = NextBlock(network, blocks) {
			blocks = append(blocks, block)
			if block.Overlaps(b.All) {
				t.Errorf("the block %s is in %s", block, b.All)
			}
		}
	}
}
