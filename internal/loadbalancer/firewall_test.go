package loadbalancer

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"go4.org/netipx"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/wetdock/wetdock/api/v1"
)

var anySources = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
	address := netip.AddrFrom4([4]byte{192, 0, 2, byte(rapid.IntRange(0, 15).Draw(t, "host"))})
	return netip.PrefixFrom(address, rapid.SampledFrom([]int{0, 28, 29, 30, 32}).Draw(t, "bits")).Masked().String()
}), 0, 3)

var anyRule = rapid.Custom(func(t *rapid.T) v1.FirewallRule {
	oneOf := func(words ...string) string { return rapid.SampledFrom(words).Draw(t, "word") }
	return v1.FirewallRule{
		ObjectMeta: metav1.ObjectMeta{Namespace: oneOf("red", "blue", v1.SystemNamespace)},
		Spec: v1.FirewallRuleSpec{
			Action: v1.FirewallAction(oneOf("Allow", "Deny")), Pool: oneOf("", "", "public", "office"), Cluster: oneOf("", "", "a", "b"),
			Sources: anySources.Draw(t, "sources"),
			Ports: rapid.SampledFrom([][]v1.PortRange{
				nil, {{Port: 1}}, {{Port: 1, Protocol: "UDP"}}, {{Port: 2, EndPort: 9}}, {{Port: 9}, {Port: 1, EndPort: 2}},
			}).Draw(t, "ports"),
		},
	}
})

// passes decides about one TCP packet to the cluster a of the project red, in the pool public, as the manual describes.
func passes(asked []string, rules []v1.FirewallRule, from netip.Addr, port int32) bool {
	among := func(networks []string) bool {
		return len(networks) == 0 || slices.ContainsFunc(networks, func(n string) bool { return netip.MustParsePrefix(n).Contains(from) })
	}
	allowed := map[string]bool{}
	for _, r := range rules {
		if r.Namespace == "blue" || r.Spec.Pool == "office" || r.Spec.Cluster == "b" {
			continue
		}
		hit := among(r.Spec.Sources) && (r.Spec.Ports == nil || slices.ContainsFunc(r.Spec.Ports, func(p v1.PortRange) bool {
			return p.Protocol != "UDP" && (port == p.Port || port > p.Port && port <= p.EndPort)
		}))
		if r.Spec.Action == v1.Allow {
			allowed[r.Namespace] = allowed[r.Namespace] || hit
		} else if hit {
			return false
		}
	}
	for _, ok := range allowed {
		if !ok {
			return false
		}
	}
	return among(asked)
}

func TestRulesOnlyNarrow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, asked := newFixture(), anySources.Draw(t, "asked")
		w.Rules = rapid.SliceOfN(anyRule, 0, 5).Draw(t, "rules")
		w.put("a", "web", onPorts(1, 2, 3), func(s *corev1.Service) { s.Spec.LoadBalancerSourceRanges = asked })
		w.settle(t)
		opened, _ := w.Edge(network)
		for _, port := range opened[0].Ports {
			for host := range 17 {
				from := netip.AddrFrom4([4]byte{192, 0, 2, byte(host)})
				got := slices.ContainsFunc(port.Sources, func(r netipx.IPRange) bool { return r.Contains(from) })
				if want := passes(asked, w.Rules, from, int32(port.Number)); got != want {
					t.Fatalf("%s to port %d passes: %v, want %v", from, port.Number, got, want)
				}
			}
		}
	})
}

func TestOnlyIPv6SourcesAdmitNobody(t *testing.T) {
	lb := &v1.LoadBalancer{Spec: v1.LoadBalancerSpec{SourceRanges: []string{"::/0"}}}
	if sources, _ := (firewall{}).allowedSources(lb, v1.Port{Port: 1}); len(sources) != 0 {
		t.Errorf("admits %v", sources)
	}
}

func TestALoadBalancerThatDoesNotFitOpensNothing(t *testing.T) {
	for name, corrupt := range map[string]func(*fixture, *v1.LoadBalancerSpec){
		"untouched":             func(*fixture, *v1.LoadBalancerSpec) {},
		"another's cluster":     func(_ *fixture, s *v1.LoadBalancerSpec) { s.ClusterID = "idc" },
		"outside its pool":      func(_ *fixture, s *v1.LoadBalancerSpec) { s.Address = "203.0.113.1" },
		"of the other kind":     func(_ *fixture, s *v1.LoadBalancerSpec) { s.Type = v1.Internal },
		"a node as its target":  func(_ *fixture, s *v1.LoadBalancerSpec) { s.VirtualAddress = "10.208.4.2" },
		"no longer granted":     func(w *fixture, _ *v1.LoadBalancerSpec) { w.Pools[0].Spec.Projects = []string{"blue"} },
		"a terminating cluster": func(w *fixture, _ *v1.LoadBalancerSpec) { w.Clusters[0].DeletionTimestamp = new(metav1.Now()) },
	} {
		w := newFixture()
		w.put("a", "web")
		w.settle(t)
		corrupt(w, &w.Balancers[0].Spec)
		if opened, _ := w.Edge(network); (len(opened) == 1) != (name == "untouched") {
			t.Errorf("%s: opens %v", name, opened)
		}
	}
}

func TestTheBuiltInPoolAdmitsNoLink(t *testing.T) {
	w := newFixture()
	w.Pools = append(w.Pools, poolOf(v1.BuiltInExternalPool, v1.External, "10.214.128.1-10.214.128.9", false))
	w.put("a", "built-in", annotated(v1.PoolAnnotation, v1.BuiltInExternalPool))
	w.put("a", "public")
	w.settle(t)
	opened, _ := w.Edge(network)
	if len(opened) != 2 {
		t.Fatalf("opens %v", opened)
	}
	for _, s := range opened {
		if s.Internal != network.Contains(s.Address) || len(s.Via) > 0 {
			t.Errorf("%s is limited to the host: %v, and the links %v", s.Address, s.Internal, s.Via)
		}
	}
}

func TestAPortThatTheHostsFirewallDeniesIsRefused(t *testing.T) {
	host := testHost
	host.Denied = func(_ string, port uint16) bool { return port == 3306 }
	ps := acceptedPools(newFixture().Pools)
	b, own := newAllocator(ps, host, network, nil), host.Addresses[0].Address.Addr()
	if refused := b.checkPort(owner{}, ps.named("own"), own,
		v1.Port{Port: 3306}); !refused.is(reasonPortHeld) || !strings.Contains(refused.message, "host's firewall") {
		t.Errorf("on the host's address: %v", refused)
	}
	if refused := b.checkPort(owner{}, ps.named("public"), netip.MustParseAddr("198.51.100.1"), v1.Port{Port: 3306}); refused != nil {
		t.Errorf("on another address: %v", refused)
	}
}
