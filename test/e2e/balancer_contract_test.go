//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// These parts of TestLoadBalancers are about what a Service's fields promise.

func (s *site) sourceRanges(t *testing.T) {
	friend := caller{s.internet, webAddress}
	byField := s.balance(t, "field", "", "loadBalancerSourceRanges: ["+webAddress+"/32]")
	byAnnotation := s.balance(t, "annotation", corev1.AnnotationLoadBalancerSourceRangesKey+": '198.51.100.0/24, 192.0.2.0/24'", "")
	for _, addr := range []string{byField, byAnnotation} {
		friend.reaches(t, addr)
		must(t, s.world.shut(addr))
		must(t, s.desk.shut(addr))
	}

	open, _ := friend.hold(t, "tcp", byField)
	s.offer(t, "field", "", "loadBalancerSourceRanges: [203.0.113.0/24]")
	s.world.reaches(t, byField)
	eventually(t, func() error {
		if _, err := open.say("", silence); err == nil {
			return errors.New("a source that was taken out is still answered")
		}
		return nil
	})
}

func (s *site) localTraffic(t *testing.T) {
	addr := s.balance(t, "local", "", localPolicy+", selector: {app: two}")
	for _, network := range []string{"tcp", "udp"} {
		eventually(t, func() error { return s.world.spread(network, addr, "two") })
		_, a := s.world.hold(t, network, addr)
		same(t, "the client's address", a.client, internetAddress)
	}
	same(t, "the backends", s.record(t, "local").Status.Live.Backends, []string{"dev-2"})

	// A UDP client that keeps its port follows the pods too.
	flow, _ := s.world.hold(t, "udp", addr)
	s.offer(t, "local", "", localPolicy+", selector: {app: one}")
	eventually(t, func() error { return s.world.spread("tcp", addr, "one") })
	eventually(t, func() error { return flow.answeredBy("one") })
}

func (l line) answeredBy(pod string) error {
	a, err := l.say("", time.Second)
	if err == nil && a.pod != pod {
		err = fmt.Errorf("answered by %s, want %s", a.pod, pod)
	}
	return err
}

func (s *site) affinity(t *testing.T) {
	for i, policy := range []string{"", localPolicy + ", "} {
		name := fmt.Sprint("sticky", i)
		addr := s.balance(t, name, "", policy)
		eventually(t, func() error { return s.world.spread("tcp", addr, "one", "two") })
		s.offer(t, name, "", policy+"sessionAffinity: ClientIP")
		eventually(t, func() error {
			_, first := s.world.hold(t, "tcp", addr)
			return s.world.spread("tcp", addr, first.pod)
		})
	}
}

func (s *site) classes(t *testing.T) {
	s.offer(t, "foreign", "", "loadBalancerClass: example.test/other")
	s.world.reaches(t, s.balance(t, "own", "", "allocateLoadBalancerNodePorts: false, loadBalancerClass: "+v1.LoadBalancerClass))
	same(t, "the node ports", s.field(t, "service/own", ".spec.ports[*].nodePort"), "")
	foreign := rig.Get[corev1.Service](t, s.kubectl, "get", "service/foreign")
	same(t, "the status of a foreign class", foreign.Status, corev1.ServiceStatus{})
	same(t, "the finalizers of a foreign class", foreign.Finalizers, nil)

	addr := s.balance(t, "former", "", "")
	s.world.reaches(t, addr)
	s.kubectl.Run(t, "patch", "service/former", "-p", "spec: {type: ClusterIP}")
	eventually(t, func() error {
		return matches(s.field(t, "service/former", ".metadata.finalizers}{.status.conditions"), `^$`)
	})
	must(t, s.world.shut(addr))
}

func (s *site) hairpin(t *testing.T) {
	s.start(t, pod("narcissus", "dev-2", busyboxImage, running("hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp")))
	for i, variant := range [][2]string{{"", ""}, {"", localPolicy}, {internalType, ""}} {
		addr := s.balance(t, fmt.Sprint("mirror", i), variant[0], "selector: {app: narcissus}, ports: [{port: 7, targetPort: 8080}], "+variant[1])
		s.fetch(t, "narcissus", "http://"+addr, "narcissus")
		s.fetch(t, "client", "http://"+addr, "narcissus")
	}
}

func (s *site) noBackend(t *testing.T) {
	for i, policy := range []string{"", localPolicy} {
		name := fmt.Sprint("empty", i)
		addr := s.balance(t, name, "", "selector: {app: nobody}, "+policy)
		for _, network := range []string{"tcp", "udp"} {
			eventually(t, func() error { return s.world.rejected(network, addr) })
		}
		flow, err := s.world.dial("udp", addr, answerLimit)
		must(t, err)
		defer flow.Close()
		if flow.answeredBy("one") == nil {
			t.Error("answered with no backend")
		}
		s.offer(t, name, "", "selector: {app: one}, "+policy)
		eventually(t, func() error { return flow.answeredBy("one") })
	}
}

func (s *site) rotation(t *testing.T) {
	// With local traffic, the pod that answers tells the node that was picked.
	byNode, anywhere := s.balance(t, "by-node", "", localPolicy), s.balance(t, "anywhere", "", "selector: {app: one}")
	inRotation := func(name string, nodes ...string) func() error {
		return func() error {
			return matches(strings.Join(s.record(t, name).Status.Live.Backends, " "), "^"+strings.Join(nodes, " ")+"$")
		}
	}
	both := func() error { return s.world.spread("tcp", byNode, "one", "two") }
	eventually(t, both)
	eventually(t, func() error { return s.world.spread("tcp", anywhere, "one") })
	var open []line
	for range 20 {
		first, _ := s.world.hold(t, "tcp", byNode)
		second, _ := s.world.hold(t, "tcp", anywhere)
		open = append(open, first, second)
	}
	stillOpen := func() {
		t.Helper()
		for _, l := range open {
			_, err := l.say("", answerLimit)
			must(t, err)
		}
	}

	s.kubectl.Run(t, "cordon", "dev-2")
	t.Cleanup(func() { s.kubectl.Run(t, "uncordon", "dev-2") })
	eventually(t, inRotation("anywhere", "dev-1"))
	stillOpen()
	s.kubectl.Run(t, "uncordon", "dev-2")

	s.kubectl.Run(t, "label", "node/dev-2", corev1.LabelNodeExcludeBalancers+"=")
	t.Cleanup(func() { s.kubectl.Run(t, "label", "node/dev-2", corev1.LabelNodeExcludeBalancers+"-") })
	eventually(t, func() error { return s.world.spread("tcp", byNode, "one") })
	stillOpen()
	s.kubectl.Run(t, "label", "node/dev-1", corev1.LabelNodeExcludeBalancers+"=")
	readmit := func() { s.kubectl.Run(t, "label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"-") }
	t.Cleanup(readmit)
	s.awaitVerdict(t, "anywhere", metav1.ConditionFalse, "every node has the label")
	readmit()
	s.address(t, "anywhere")
	eventually(t, both)
	eventually(t, inRotation("anywhere", "dev-1", "dev-2"))

	node := rig.NetworkOf(t, s.machineSandbox(t, "dev-2").PID)
	revive := func() { node.Run("nft 'add table ip dead; delete table ip dead'") }
	defer revive()
	node.Run("nft 'add table ip dead; add chain ip dead in { type filter hook prerouting priority -400; }; add rule ip dead in iifname eth0 drop'")
	nstest.Eventually(t, slack*3*time.Second, func() error {
		return errors.Join(s.world.spread("tcp", byNode, "one"), s.world.spread("udp", anywhere, "one"))
	})
	revive()
	eventually(t, both)
	s.awaitReady(t, s.name)
}

// backends is a part of TestJoinedMachines.
func (f *fleet) backends(t *testing.T) {
	world := caller{Host: f.internet}
	f.pool(t, "public", "203.0.113.16/29", "--default")
	f.loadEcho(t)
	f.start(t, echoPod("at-ann", "ann"), echoPod("at-cat", "cat"))
	defer f.kubectl.Run(t, "delete", "pods", "-l", "role=echo")
	strict := rig.NetworkOf(t, f.ann.pid)
	defer strict.Run("echo %s >/proc/sys/net/ipv4/conf/all/rp_filter", strict.Run("cd /proc/sys/net/ipv4/conf/all; cat rp_filter; echo 1 >rp_filter"))

	kept, anywhere := f.balance(t, "kept", "", localPolicy), f.balance(t, "anywhere", "", "")
	for _, network := range []string{"tcp", "udp"} {
		eventually(t, func() error { return world.spread(network, kept, "at-ann", "at-cat") })
		eventually(t, func() error { return world.spread(network, anywhere, "at-ann", "at-cat") })
		_, a := world.hold(t, network, kept)
		same(t, "the client's address", a.client, internetAddress)
	}
	large := f.balance(t, "large", "", localPolicy+", selector: {app: cat}, ports: [{port: 7, targetPort: 8080}]")
	eventually(t, func() error { return get(f.internet, "http://"+large+"/large") })

	inner := f.balance(t, "inner", internalType, "")
	caller{Host: f.net}.reaches(t, inner)
	neighbour := caller{Host: rig.NetworkOf(t, f.first.router.PID)}
	host, _, _ := strings.Cut(inner, ":")
	neighbour.Run("ip route add %s via 192.168.1.10", host)
	defer neighbour.Run("ip route del %s", host)
	must(t, neighbour.shut(inner))
	nodePort := func(service string) string {
		return "192.168.1.10:" + f.field(t, "service/"+service, ".spec.ports[0].nodePort")
	}
	must(t, neighbour.shut(nodePort("anywhere")))
	must(t, neighbour.shut(nodePort("inner")))
	f.kubectl.Run(t, "expose", "pod/at-ann", "--name=direct", "--type=NodePort", "--port=7000")
	defer f.withdraw(t, "direct")
	neighbour.hold(t, "tcp", nodePort("direct"))
	f.kubectl.Run(t, "patch", "service/direct", "--patch", `{"spec": {"type": "LoadBalancer"}}`)
	neighbour.becomesShut(t, nodePort("direct"))

	builtIn := f.balance(t, "built-in", inPool(v1.BuiltInExternalPool), "")
	caller{Host: f.net}.reaches(t, builtIn)
	eventually(t, func() error {
		return printed(f.exec("ann", "(echo; sleep 1) | nc %s", strings.Replace(builtIn, ":", " ", 1)), "^at-")
	})
	f.route(t, f.network(t).String())
	must(t, world.shut(builtIn))

	other := f.open(t, "dev")
	other.start(t, pod("client", "dev-1", busyboxImage))
	private := f.record(t, "anywhere").Spec.VirtualAddress + ":7"
	same(t, "what another cluster reaches", other.reachable(t, "client", inner, private, builtIn, anywhere), []string{anywhere})
}
