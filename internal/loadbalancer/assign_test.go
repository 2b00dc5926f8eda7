package loadbalancer

import (
	"fmt"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/exposure"
	"github.com/wetdock/wetdock/internal/network/edge"
)

type edits = []func(*corev1.Service)

var (
	internal = annotated(exposure.Annotation, "internal")
	inOwn    = annotated(v1.PoolAnnotation, "own")
)

func TestWhatAServiceGets(t *testing.T) {
	spec := func(edit func(*corev1.ServiceSpec)) edits { return edits{func(s *corev1.Service) { edit(&s.Spec) }} }
	for name, c := range map[string]struct {
		edits edits
		want  string
	}{
		"nothing stated":             {nil, "198.51.100.1"},
		"internal":                   {edits{internal}, "192.0.2.1"},
		"a pool, in other case":      {edits{annotated("WetDock.io/Pool", " Office ")}, "192.0.2.1"},
		"an address picks its pool":  {edits{requesting(" 192.0.2.3")}, "192.0.2.3"},
		"the host's own address":     {edits{inOwn}, "203.0.113.1"},
		"a listener of the host":     {edits{inOwn, onPorts(3)}, "!PortTaken"},
		"SSH":                        {edits{inOwn, onPorts(22)}, "!PortTaken"},
		"the gateway's address":      {edits{requesting("203.0.113.2")}, "!AddressTaken"},
		"internal, in a public pool": {edits{internal, inOwn}, "!InvalidAnnotation"},
		"internal, on a public one":  {edits{internal, requesting("198.51.100.2")}, "!InvalidAnnotation"},
		"an address of another pool": {edits{inOwn, requesting("198.51.100.2")}, "!AddressOutsidePools"},
		"no address at all":          {edits{requesting("web")}, "!AddressOutsidePools"},
		"an unknown pool":            {edits{annotated(v1.PoolAnnotation, "none")}, "!NoPool"},
		"a misspelt key":             {edits{annotated("wetdock.io/loadbalancer-type", "internal")}, "!InvalidAnnotation"},
		"two pools":                  {edits{inOwn, annotated("Wetdock.io/pool", "public")}, "!InvalidAnnotation"},
		"a broken source range":      {edits{annotated(corev1.AnnotationLoadBalancerSourceRangesKey, "192.0.2.0/24,")}, "!InvalidSourceRanges"},
		"too many ports":             {edits{onPorts(make([]int32, maxPorts+1)...)}, "!LimitExceeded"},
		"SCTP": {
			spec(func(s *corev1.ServiceSpec) { s.Ports[0].Protocol = corev1.ProtocolSCTP }), "!UnsupportedProtocol",
		},
		"IPv6 alone": {
			spec(func(s *corev1.ServiceSpec) { s.IPFamilies = []corev1.IPFamily{corev1.IPv6Protocol} }), "!UnsupportedFamily",
		},
		"a foreign class": {spec(func(s *corev1.ServiceSpec) { s.LoadBalancerClass = new("other") }), ""},
		"being deleted":   {edits{func(s *corev1.Service) { s.DeletionTimestamp = new(metav1.Now()) }}, ""},
	} {
		w := newFixture()
		w.put("a", "web", c.edits...)
		w.settle(t)
		if w.outcome("a", "web") != c.want {
			t.Errorf("%s: got %q, want %q", name, w.outcome("a", "web"), c.want)
		}
	}
}

func TestAddressesOverTime(t *testing.T) {
	w := newFixture()
	gets := func(cluster, name, want string, edits ...func(*corev1.Service)) {
		t.Helper()
		w.put(cluster, name, edits...)
		w.settle(t)
		if w.outcome(cluster, name) != want {
			t.Fatalf("%s of %s: got %q, want %q", name, cluster, w.outcome(cluster, name), want)
		}
	}
	w.Pools[0].Spec.Reserved = []v1.Reservation{{Address: "198.51.100.2", Project: "blue"}}
	gets("a", "first", "198.51.100.1")
	gets("a", "first", "!InvalidAnnotation", annotated(exposure.Annotation, "oops"))
	gets("a", "second", "198.51.100.3")
	gets("a", "first", "198.51.100.1")
	gets("a", "first", "192.0.2.1", internal)
	gets("b", "fresh", "198.51.100.4")
	gets("b", "released", "198.51.100.1")
	gets("b", "late", "!PoolExhausted")
	gets("b", "late", "!AddressTaken", requesting("198.51.100.2"))
	gets("c", "reserved", "198.51.100.2", requesting("198.51.100.2"))

	gets("a", "shares", "203.0.113.1", inOwn)
	gets("b", "shares", "203.0.113.1", inOwn, onPorts(2))
	gets("c", "foreign", "!PoolExhausted", inOwn, onPorts(4))
	gets("b", "shares", "203.0.113.1!PortTaken", inOwn, onPorts(1, 2))
	if ports := w.specOf("b", "shares").Ports; len(ports) != 1 || ports[0].Port != 2 {
		t.Errorf("after an edit that wants a taken port, it has %v", ports)
	}

	w.Pools[1].Spec.Quota = 1
	gets("b", "inner", "!QuotaExceeded", internal)
	gets("c", "inner", "192.0.2.2", internal)
	w.Pools[1].Spec.Projects = []string{"red"}
	gets("c", "inner", "!NoPool", internal)
}

// When a Service drops its annotation, it takes the project's default.
func TestDroppingTheAnnotation(t *testing.T) {
	w := newFixture()
	w.put("a", "web", internal)
	w.settle(t)
	w.put("a", "web")
	w.settle(t)
	if w.specOf("a", "web").Type != v1.External {
		t.Errorf("got %+v", w.specOf("a", "web"))
	}
}

func TestInternalByDefaultStaysInternal(t *testing.T) {
	w := newFixture()
	want := func(name, outcome string) {
		t.Helper()
		w.settle(t)
		if w.outcome("a", name) != outcome {
			t.Fatalf("%s: got %q, want %q", name, w.outcome("a", name), outcome)
		}
	}
	w.byDefault, w.Pools[1].Spec.Quota = v1.Internal, 1
	open := w.put("a", "open")
	w.put("a", "waits")
	want("open", "192.0.2.1")
	w.byDefault = v1.External
	want("waits", "!QuotaExceeded")

	w.Pools[1].Spec.Projects = nil
	want("open", "!NoPool")
	w.Pools[1].Spec.Projects = []string{"red"}
	want("open", "192.0.2.2")

	open.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: "192.0.2.2"}}
	w.Balancers = slices.DeleteFunc(w.Balancers, func(lb v1.LoadBalancer) bool { return lb.Spec.ServiceUID == open.UID })
	want("open", "192.0.2.2")
}

func TestEveryLoadBalancersNodePortsAndAddressesAreClosed(t *testing.T) {
	w := newFixture()
	for i, kind := range []string{"external", "internal", "misspelt"} {
		w.put("a", kind, annotated(exposure.Annotation, kind)).Spec.Ports[0].NodePort = int32(30000 + i)
	}
	w.put("a", "lost", annotated(v1.PoolAnnotation, "ofice")).Spec.Ports[0].NodePort = 30003
	w.put("a", "waits", annotated(v1.PoolAnnotation, "office")).Spec.Ports[0].NodePort = 30004
	w.Pools[1].Spec.Quota = 1
	w.put("b", "other", internal).Spec.Ports[0].NodePort = 31000
	w.settle(t)
	if got := w.Internal(&w.Clusters[0]); !slices.Equal(got.TCPPorts, []uint16{30000, 30001, 30002, 30003, 30004}) ||
		len(got.UDPPorts) != 0 || len(got.Ranges) != 3 {
		t.Errorf("got %+v", got)
	}
}

func anyEdits(t *rapid.T) edits {
	return edits{
		rapid.SampledFrom(edits{onPorts(1), onPorts(2), onPorts(1, 2), onPorts(2, 3), onPorts(22)}).Draw(t, "ports"),
		annotated(v1.PoolAnnotation, rapid.SampledFrom([]string{"", "", "", "own", "own", "office", "none"}).Draw(t, "pool")),
		requesting(rapid.SampledFrom([]string{"", "", "", "", "198.51.100.1", "198.51.100.4", "192.0.2.1", "203.0.113.1"}).Draw(t, "address")),
		rapid.SampledFrom(edits{
			func(*corev1.Service) {}, func(*corev1.Service) {}, internal, annotated(exposure.Annotation, "?"),
		}).Draw(t, "kind"),
	}
}

func TestAnAddressAndPortHaveOneOwner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newFixture()
		w.Pools[0].Spec.Quota = 3
		w.Pools[0].Spec.Reserved = []v1.Reservation{{Address: "198.51.100.4", Project: "blue"}}
		clusters, names := rapid.SampledFrom([]string{"a", "b", "c"}), rapid.SampledFrom([]string{"x", "y", "z"})
		put := func(t *rapid.T) { w.put(clusters.Draw(t, "cluster"), names.Draw(t, "name"), anyEdits(t)...) }
		t.Repeat(map[string]func(*rapid.T){
			"put": put, "put again": put,
			"delete": func(t *rapid.T) { delete(w.services[clusters.Draw(t, "cluster")], names.Draw(t, "name")) },
			"crash": func(t *rapid.T) {
				w.reconcile(&w.Clusters[rapid.IntRange(0, 2).Draw(t, "cluster")], func() bool { return rapid.Bool().Draw(t, "lands") })
			},
			"settle": func(t *rapid.T) {
				w.settle(t)
				w.checkServices(t)
			},
			"edit ports": func(t *rapid.T) {
				w.settle(t)
				cluster, name := clusters.Draw(t, "cluster"), names.Draw(t, "name")
				if before := w.specOf(cluster, name); before.VirtualAddress != "" {
					onPorts(rapid.Int32Range(1, 4).Draw(t, "port"))(w.services[cluster][name])
					w.settle(t)
					if w.specOf(cluster, name).Address != before.Address {
						t.Fatalf("an edit moved %+v to %+v", before, w.specOf(cluster, name))
					}
				}
			},
			"": w.checkLoadBalancers,
		})
	})
}

// checkLoadBalancers checks the invariants that hold at every moment.
func (w *fixture) checkLoadBalancers(t *rapid.T) {
	owners := map[string]string{}
	own := func(thing, key string) {
		if other, taken := owners[thing]; taken && other != key {
			t.Fatalf("%s belongs to both %s and %s", thing, key, other)
		}
		owners[thing] = key
	}
	public := map[string]map[string]bool{"red": {}, "blue": {}}
	own("198.51.100.4", "blue")
	for _, lb := range w.Balancers {
		if lb.Spec.Address == "" {
			continue
		}
		own(lb.Spec.Address, lb.Namespace)
		if lb.Spec.Pool == "public" {
			public[lb.Namespace][lb.Spec.Address] = true
		}
		if len(public[lb.Namespace]) > 3 || testHost.IsUnassignable(addrOf(lb.Spec.Address)) {
			t.Fatalf("%s is beyond its quota, or has an address that cannot be assigned: %+v", lb.Name, lb.Spec)
		}
		if lb.Spec.VirtualAddress != "" {
			own(lb.Spec.VirtualAddress, lb.Name)
		}
		for _, port := range lb.Spec.Ports {
			own(fmt.Sprint(lb.Spec.Address, ":", port), lb.Name)
		}
	}
}

// checkServices checks the invariants that hold once everything has settled.
func (w *fixture) checkServices(t *rapid.T) {
	opened, _ := w.Edge(network)
	count := 0
	for cluster, services := range w.services {
		for name, s := range services {
			count++
			spec := w.specOf(cluster, name)
			kind, err := exposure.Of(s.Annotations)
			if spec.VirtualAddress == "" {
				if w.outcome(cluster, name) == "" {
					t.Fatalf("%s of %s is closed for no reason", name, cluster)
				}
				continue
			}
			// The edge leaves the host its ports, and the Service's status must show that.
			kept := slices.ContainsFunc(spec.Ports, func(p v1.Port) bool { return testHost.UsesPort(addrOf(spec.Address), edgePort(p)) })
			if (kept || len(spec.Ports) < len(s.Spec.Ports)) != (w.outcome(cluster, name) == spec.Address+"!PortTaken") {
				t.Fatalf("%+v has %+v, and reports %s", s, spec, w.outcome(cluster, name))
			}
			i := slices.IndexFunc(opened, func(e edge.Service) bool { return e.Virtual == netip.MustParseAddr(spec.VirtualAddress) })
			if i < 0 || err != nil || kind == exposure.Internal && !opened[i].Internal ||
				s.Spec.LoadBalancerIP != "" && s.Spec.LoadBalancerIP != spec.Address {
				t.Fatalf("%+v has %+v, and the edge %+v", s, spec, opened)
			}
		}
	}
	if count != len(w.Balancers) {
		t.Fatalf("%d Services have %d LoadBalancers", count, len(w.Balancers))
	}
}
