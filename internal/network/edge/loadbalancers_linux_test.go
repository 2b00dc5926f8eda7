package edge

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go4.org/netipx"
	"pgregory.net/rapid"

	"github.com/wetdock/wetdock/internal/linux/netns"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

var (
	someBlocks  = []netip.Prefix{netip.MustParsePrefix("10.208.4.0/22"), netip.MustParsePrefix("10.208.8.0/22")}
	someSources = []netipx.IPRange{netipx.MustParseIPRange("192.0.2.1-192.0.2.9"), netipx.MustParseIPRange("198.51.100.0-198.51.100.255")}
	routedRange = netipx.MustParseIPRange("198.51.100.1-198.51.100.6")
)

func anyService(t *rapid.T, n int) Service {
	s := Service{
		Address: netip.MustParseAddr(rapid.SampledFrom([]string{"203.0.113.1", "203.0.113.8", "203.0.113.9", "198.51.100.2"}).Draw(t, "address")),
		Virtual: ipam.Nth(ipam.BalancingOf(sample.Network).Virtual, n), Block: rapid.SampledFrom(someBlocks).Draw(t, "block"),
		Internal: rapid.Bool().Draw(t, "internal"), Via: rapid.SampledFrom([][]string{nil, {"wan"}, {"lan", "wan"}}).Draw(t, "via"),
	}
	for _, port := range rapid.SliceOfNDistinct(rapid.SampledFrom([]Port{{false, 22}, {false, 80}, {true, 80}, {false, 443}}),
		1, 3, rapid.ID).Draw(t, "ports") {
		s.Ports = append(s.Ports, OpenPort{
			port, rapid.SampledFrom([][]netipx.IPRange{nil, {Everyone}, someSources[:1], someSources}).Draw(t, "sources"),
		})
	}
	return s
}

// newEdgeHost has a link to a LAN, and one to each of two routers.
func newEdgeHost(t *testing.T) *nstest.Host {
	host := nstest.NewHost(t)
	host.Run(`for link in wan %s %s; do ip link add $link type bridge; ip link set $link up; done; ip address add 203.0.113.1/24 dev wan; echo 1 >%s`,
		LinkName(sample.ServiceID, someBlocks[0]), LinkName(sample.ServiceID, someBlocks[1]), ipForward)
	return host
}

// kernel returns all that the edge sets, in an order that does not depend on the history of changes.
func kernel(host *nstest.Host) []string {
	text := host.Run(`nft --stateless list ruleset; echo; ip -4 route show table all | sed 's/ linkdown//'; ip -4 rule; ip neighbour show proxy
		grep . /proc/sys/net/ipv4/neigh/wan/proxy_delay`)
	var facts []string
	for part := range strings.SplitSeq(text, "\n\n") {
		if part = strings.TrimSuffix(strings.TrimSpace(part), "\n}"); strings.HasPrefix(part, "chain") {
			facts = append(facts, part)
			continue
		}
		for _, fact := range regexp.MustCompile(`elements = \{|[,\n]`).Split(part, -1) {
			facts = append(facts, strings.Trim(fact, " \t}"))
		}
	}
	slices.Sort(facts)
	return facts
}

func TestTheKernelMatchesTheConfigAfterAnyChanges(t *testing.T) {
	host, e := newEdgeHost(t), New(t.TempDir())
	c := sample
	c.Ranges = []netipx.IPRange{routedRange}
	pristine, services := kernel(host), map[int]Service{}
	disruptions := []string{
		"nft flush ruleset", "nft flush map inet wetdock-%[1]s admit", "nft flush table inet wetdock-%[1]s", "nft insert rule inet wetdock-%[1]s to_virtual accept",
		"nft add element inet wetdock-%[1]s translate '{ 203.0.113.77 . tcp . 1 : 10.215.0.1 }'", "ip link del wd%[1]slb", "ip rule del priority 78",
	}
	// One host goes through all the sequences, and each result is compared with a fresh host.
	rapid.Check(t, func(r *rapid.T) {
		for range rapid.IntRange(1, 4).Draw(r, "changes") {
			switch n := rapid.IntRange(0, 4).Draw(r, "service"); rapid.IntRange(0, 7).Draw(r, "change") {
			case 0:
				host.Run(rapid.SampledFrom(disruptions).Draw(r, "harm")+" || : %[1]s", c.ServiceID)
			case 1:
				e = New(e.dir) // The service restarts.
			case 2, 3:
				delete(services, n)
			default:
				services[n] = anyService(r, n)
			}
			c.Services = nil
			for n := range 5 {
				if s, ok := services[n]; ok {
					c.Services = append(c.Services, s)
				}
			}
			ensure(t, host, e, c)
		}
		fresh := newEdgeHost(t)
		ensure(t, fresh, New(t.TempDir()), c)
		got := kernel(host)
		if diff := cmp.Diff(kernel(fresh), got); diff != "" {
			r.Fatalf("after the changes (-fresh +changed):\n%s", diff)
		}
		checkAdmitted(r, c, strings.Join(got, "\n"))
	})

	if err := netns.Do(host.Path(), func() error { return e.Remove(t.Context()) }); err != nil {
		t.Fatal(err)
	}
	if left := slices.DeleteFunc(kernel(host), func(fact string) bool {
		return slices.Contains(pristine, fact) || strings.Contains(fact, " onlink")
	}); len(left) > 0 {
		t.Errorf("besides the routes that go with the routers' links, the host keeps %q", left)
	}
}

// checkAdmitted counts independently, so that an error common to both hosts shows too.
func checkAdmitted(t *rapid.T, c Config, rules string) {
	open := 0
	for _, s := range c.Services {
		for _, p := range s.Ports {
			if len(p.Sources) > 0 {
				open++
			}
			if key := fmt.Sprintf("%s . %s . %d comment", s.Virtual, p.protocol(),
				p.Number); strings.Contains(rules, key) != (len(p.Sources) > 0) {
				t.Fatalf("%s has the sources %v in:\n%s", key, p.Sources, rules)
			}
		}
	}
	if got := strings.Count(rules, `" : goto admit_`) - len(c.Services); got != open || strings.Contains(rules, "203.0.113.1 . tcp . 22 ") {
		t.Fatalf("want %d open ports and SSH left alone, got %d in:\n%s", open, got, rules)
	}
}

func TestALinkNameCannotHoldARule(t *testing.T) {
	c := sample
	c.Services = []Service{{
		Address: netip.MustParseAddr("203.0.113.8"), Virtual: ipam.BalancingOf(c.Network).Virtual.Addr(), Block: someBlocks[0],
		Internal: true, Via: []string{`x" accept #`},
	}}
	if err := New(t.TempDir()).Ensure(t.Context(), c); err == nil || !strings.Contains(err.Error(), "not a link name") {
		t.Errorf("got %v", err)
	}
}

// DNAT would take a load balancer's packets past the rule.
func TestAPortThatTheFirewallDeniesIsNotTranslated(t *testing.T) {
	host, c := newEdgeHost(t), sample
	host.Run("iptables -P INPUT DROP; iptables -A INPUT -p tcp --dport 3306 -j DROP")
	c.Services = []Service{{
		Address: netip.MustParseAddr("203.0.113.1"), Virtual: ipam.BalancingOf(c.Network).Virtual.Addr(), Block: someBlocks[0],
		Ports: []OpenPort{{Port{Number: 80}, []netipx.IPRange{Everyone}}, {Port{Number: 3306}, []netipx.IPRange{Everyone}}},
	}}
	ensure(t, host, New(t.TempDir()), c)
	if got := host.Run("nft list map inet wetdock-%s translate",
		c.ServiceID); !strings.Contains(got, "tcp . 80 ") || strings.Contains(got, "3306") {
		t.Errorf("just port 80 should be translated:\n%s", got)
	}
}
