package networkpolicy

import (
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"go4.org/netipx"
	"pgregory.net/rapid"

	"github.com/wetdock/wetdock/internal/kube/mirror"
)

// passes evaluates Rules as their documentation describes.
func (r Rules) passes(c connection) bool {
	allows := func(filters map[netip.Addr]Filter, own, other netip.Addr) bool {
		f, open := filters[own]
		return !r.PodRange.Contains(own) || open && !f.Isolated || slices.ContainsFunc(f.Allowed, func(a Allowance) bool {
			return (a.Pods == "" || slices.Contains(r.Sets[a.Pods], netip.AddrPortFrom(other, 0))) &&
				(a.Endpoints == "" || slices.Contains(r.Sets[a.Endpoints], netip.AddrPortFrom(c.to, c.port))) &&
				(len(a.Ranges) == 0 || slices.ContainsFunc(a.Ranges, func(r netipx.IPRange) bool { return r.Contains(other) })) &&
				(a.Protocol == "" || a.Protocol == c.protocol) && (a.First == 0 || a.First <= c.port && c.port <= a.Last)
		})
	}
	return allows(r.Egress, c.from, c.to) && allows(r.Ingress, c.to, c.from)
}

// A failure prints its seed, which -rapid.seed repeats.
func TestRulesAgreeWithTheReference(t *testing.T) {
	all := connections()
	rapid.Check(t, func(t *rapid.T) {
		w := drawCluster(t)
		rules := Compile(w.view())
		for _, c := range all {
			if got, want := rules.passes(c), w.passes(ownPods, c); got != want {
				t.Fatalf("%v passes: %t, want %t\n%+v", c, got, want, rules)
			}
		}
		if !reflect.DeepEqual(rules, Compile(w.view())) {
			t.Fatal("the same view gives other rules")
		}
	})
}

func TestWhatIsOnItsWayOpensNothing(t *testing.T) {
	all := connections()
	rapid.Check(t, func(t *rapid.T) {
		w := drawCluster(t)
		v := w.view()
		for _, uid := range slices.Sorted(maps.Keys(v.Pods)) {
			switch pod := v.Pods[uid]; pick(t, "known", "unknown", "no address", "address from before a reboot") {
			case "unknown":
				delete(v.Pods, uid)
			case "no address":
				pod.Address = netip.Addr{}
				v.Pods[uid] = pod
			case "address from before a reboot":
				pod.Address = netip.MustParseAddr(podAddresses[0])
				v.Pods[uid] = pod
			}
		}
		delete(v.Namespaces, pick(t, "none", "a", "aa"))
		v.Sandboxes = slices.DeleteFunc(v.Sandboxes, func(Sandbox) bool { return pick(t, false, false, true) })
		rules := Compile(v)
		for _, c := range all {
			if rules.passes(c) && !w.passes(ownPods, c) {
				t.Fatalf("%v passes\n%+v", c, rules)
			}
		}
	})
}

func TestPodInANamespaceWithoutPoliciesDoesNotWait(t *testing.T) {
	addr := netip.MustParseAddr(podAddresses[0])
	rapid.Check(t, func(t *rapid.T) {
		v := drawCluster(t).view()
		v.Sandboxes = []Sandbox{{"new", "free", addr}}
		v.Pods = nil
		v.Namespaces = nil
		rules, other := Compile(v), netip.MustParseAddr("192.0.2.1")
		if !rules.passes(connection{addr, other, "TCP", 80}) || !rules.passes(connection{other, addr, "TCP", 80}) {
			t.Fatalf("it is closed: %+v", rules)
		}
	})
}

func TestRangesAreReadAsTheAPIServerDoes(t *testing.T) {
	for text, want := range map[string]string{
		"10.1.2.3/8": "10.0.0.0/8", "010.001.0.0/16": "10.1.0.0/16", "::ffff:10.0.0.0/104": "10.0.0.0/8", "::/0": "invalid Prefix", "": "invalid Prefix",
	} {
		if got := parseRange(text).String(); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestOnlyLastingContainersNamePorts(t *testing.T) {
	_, pod, err := readPod(&mirror.Object{Spec: []byte(`{"containers": [{"ports": [{"containerPort": 1}, {"name": "web", "containerPort": 2}]}],
		"initContainers": [{"ports": [{"name": "once", "containerPort": 3}]},
		{"restartPolicy": "Always", "ports": [{"name": "side", "containerPort": 4, "protocol": "UDP"}]}]}`)})
	if want := []NamedPort{{"web", "TCP", 2}, {"side", "UDP", 4}}; err != nil || !slices.Equal(pod.Ports, want) {
		t.Errorf("got %v, %v; want %v", pod.Ports, err, want)
	}
}
