package loadbalancer

import (
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line, read later, overrides it.
	os.Exit(m.Run())
}

var (
	network = netip.MustParsePrefix("10.208.0.0/13")
	// testHost has 203.0.113.1, behind the gateway .2, and listens on TCP port 3.
	testHost = edge.Host{
		Links:     []string{"wan", "lan"},
		Addresses: []edge.LinkAddress{{Link: "wan", Address: netip.MustParsePrefix("203.0.113.1/24")}},
		Gateways:  []netip.Addr{netip.MustParseAddr("203.0.113.2")},
		Listeners: []edge.Listener{{Address: netip.IPv6Unspecified(), Port: edge.Port{Number: 3}}},
	}
)

// fixture stands in for the management API and the clusters' APIs, for the pure decision functions.
type fixture struct {
	Plan
	services  map[string]map[string]*corev1.Service // by cluster and name
	refusals  map[string]*refusal                   // by the name of the LoadBalancer
	clock     int64
	byDefault v1.Exposure
}

func poolOf(name string, kind v1.Exposure, addresses string, isDefault bool) v1.AddressPool {
	return v1.AddressPool{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       v1.AddressPoolSpec{Type: kind, Range: addresses, Default: isDefault, Projects: []string{v1.AllProjects}},
		Status:     v1.AddressPoolStatus{Accepted: true},
	}
}

// newFixture has the clusters a and b in the project red, and c in blue.
func newFixture() *fixture {
	w := &fixture{services: map[string]map[string]*corev1.Service{}, refusals: map[string]*refusal{}, byDefault: v1.External}
	w.Pools = []v1.AddressPool{
		poolOf("public", v1.External, "198.51.100.1-198.51.100.4", true),
		poolOf("office", v1.Internal, "192.0.2.1-192.0.2.3", true),
		poolOf("own", v1.External, "203.0.113.0-203.0.113.2", false),
	}
	w.Pools[1].Spec.Via = []string{"lan"}
	for i, id := range []owner{{Namespace: "red", Name: "a"}, {Namespace: "red", Name: "b"}, {Namespace: "blue", Name: "c"}} {
		c := v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name}}
		c.Status.ID, c.Status.Accepted = "id"+id.Name, &v1.ClusterSpec{}
		c.Status.Network.NodeRange = fmt.Sprintf("10.208.%d.0/22", 4*(i+1))
		c.Status.Network.PodRange, c.Status.Network.ServiceRange = "10.244.0.0/16", "10.96.0.0/16"
		w.Clusters, w.services[id.Name] = append(w.Clusters, c), map[string]*corev1.Service{}
	}
	return w
}

func (w *fixture) tick() metav1.Time {
	w.clock++
	return metav1.NewTime(time.Unix(w.clock, 0))
}

// put creates a Service on TCP port 1, or replaces all that its owner wrote.
func (w *fixture) put(cluster, name string, edits ...func(*corev1.Service)) *corev1.Service {
	s := &corev1.Service{Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{{Port: 1}}}}
	s.Namespace = "ns"
	s.Name = name
	s.Annotations = map[string]string{}
	if old := w.services[cluster][name]; old != nil {
		s.UID, s.CreationTimestamp = old.UID, old.CreationTimestamp
	} else {
		s.UID, s.CreationTimestamp = types.UID(fmt.Sprint("uid", w.clock)), w.tick()
	}
	for _, edit := range edits {
		edit(s)
	}
	w.services[cluster][name] = s
	return s
}

func annotated(key, value string) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Annotations[key] = value }
}

func requesting(address string) func(*corev1.Service) {
	return func(s *corev1.Service) { s.Spec.LoadBalancerIP = address }
}

func onPorts(numbers ...int32) func(*corev1.Service) {
	return func(s *corev1.Service) {
		s.Spec.Ports = nil
		for _, n := range numbers {
			s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Port: n})
		}
	}
}

// reconcile reconciles one cluster, and reports whether it wanted to write. After a crash only some writes are applied.
func (w *fixture) reconcile(c *v1.Cluster, applied func() bool) (wrote bool) {
	ps := acceptedPools(w.Pools)
	t := tenant{
		project: c.Namespace, byDefault: w.byDefault, granted: ps.grantedTo(c.Namespace),
		ranges: []netip.Prefix{netip.MustParsePrefix("10.244.0.0/16")},
	}
	have := slices.DeleteFunc(slices.Clone(w.Balancers), func(lb v1.LoadBalancer) bool { return lb.Spec.Cluster != c.Name })
	b := newAllocator(ps, testHost, ipam.BalancingOf(network).Virtual, w.Balancers)
	outcomes, orphans := decide(c, t, b, slices.Collect(maps.Values(w.services[c.Name])), have)
	for i := range w.Pools {
		w.Pools[i].Status.Released = afterRelease(w.Pools[i].Status.Released, releasedAddresses(outcomes, orphans)[w.Pools[i].Name])
	}
	drop := func(name string) {
		w.Balancers = slices.DeleteFunc(w.Balancers, func(lb v1.LoadBalancer) bool { return lb.Name == name })
	}
	for _, lb := range orphans {
		wrote = true
		if applied() {
			drop(lb.Name)
		}
	}
	for _, o := range outcomes {
		w.refusals[v1.LoadBalancerName(c.Name, "ns", o.service.Name)] = o.refused
		if o.want == o.have {
			continue
		}
		wrote = true
		if applied() {
			if o.have == nil {
				o.want.CreationTimestamp = w.tick()
			}
			drop(o.want.Name)
			w.Balancers = append(w.Balancers, *o.want)
		}
	}
	return wrote
}

// settle reconciles all clusters until none writes.
func (w *fixture) settle(t interface{ Fatal(...any) }) {
	for range 10 {
		wrote := false
		for i := range w.Clusters {
			wrote = w.reconcile(&w.Clusters[i], func() bool { return true }) || wrote
		}
		if !wrote {
			return
		}
	}
	t.Fatal("the LoadBalancers never settle")
}

func (w *fixture) specOf(cluster, name string) v1.LoadBalancerSpec {
	if i := slices.IndexFunc(w.Balancers, func(lb v1.LoadBalancer) bool {
		return lb.Name == v1.LoadBalancerName(cluster, "ns", name)
	}); i >= 0 {
		return w.Balancers[i].Spec
	}
	return v1.LoadBalancerSpec{}
}

// outcome is a Service's address if it is open, and the reason if there is one.
func (w *fixture) outcome(cluster, name string) (text string) {
	if spec := w.specOf(cluster, name); spec.VirtualAddress != "" {
		text = spec.Address
	}
	if refused := w.refusals[v1.LoadBalancerName(cluster, "ns", name)]; refused != nil {
		text += "!" + string(refused.reason)
	}
	return text
}
