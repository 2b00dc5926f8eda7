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

// These subtests of TestLoadBalancers cover the fields of a Service.

func (s *balancerSite) testSourceRanges(t *testing.T) {
	allowed := echoClient{s.internet, webAddress}
	byField := s.createBalancer(t, "field", "", "loadBalancerSourceRanges: ["+webAddress+"/32]")
	byAnnotation := s.createBalancer(t, "annotation", corev1.AnnotationLoadBalancerSourceRangesKey+": '198.51.100.0/24, 192.0.2.0/24'", "")
	for _, addr := range []string{byField, byAnnotation} {
		allowed.awaitReachable(t, addr)
		must(t, s.fromInternet.checkClosed(addr))
		must(t, s.fromOffice.checkClosed(addr))
	}

	open, _ := allowed.openConn(t, "tcp", byField)
	s.applyService(t, "field", "", "loadBalancerSourceRanges: [203.0.113.0/24]")
	s.fromInternet.awaitReachable(t, byField)
	eventually(t, func() error {
		if _, err := open.request("", noReplyTimeout); err == nil {
			return errors.New("a source that was removed from the ranges still gets replies")
		}
		return nil
	})
}

func (s *balancerSite) testLocalTraffic(t *testing.T) {
	addr := s.createBalancer(t, "local", "", localPolicy+", selector: {app: two}")
	for _, network := range []string{"tcp", "udp"} {
		eventually(t, func() error { return s.fromInternet.checkSpread(network, addr, "two") })
		_, a := s.fromInternet.openConn(t, network, addr)
		assertEqual(t, "the client's address", a.client, internetAddress)
	}
	assertEqual(t, "the backends", s.loadBalancer(t, "local").Status.Live.Backends, []string{"dev-2"})

	// A UDP client that keeps its port follows the pods too.
	flow, _ := s.fromInternet.openConn(t, "udp", addr)
	s.applyService(t, "local", "", localPolicy+", selector: {app: one}")
	eventually(t, func() error { return s.fromInternet.checkSpread("tcp", addr, "one") })
	eventually(t, func() error { return flow.checkAnsweredBy("one") })
}

func (l echoConn) checkAnsweredBy(pod string) error {
	a, err := l.request("", time.Second)
	if err == nil && a.pod != pod {
		err = fmt.Errorf("answered by %s, want %s", a.pod, pod)
	}
	return err
}

func (s *balancerSite) testAffinity(t *testing.T) {
	for i, policy := range []string{"", localPolicy + ", "} {
		name := fmt.Sprint("sticky", i)
		addr := s.createBalancer(t, name, "", policy)
		eventually(t, func() error { return s.fromInternet.checkSpread("tcp", addr, "one", "two") })
		s.applyService(t, name, "", policy+"sessionAffinity: ClientIP")
		eventually(t, func() error {
			_, first := s.fromInternet.openConn(t, "tcp", addr)
			return s.fromInternet.checkSpread("tcp", addr, first.pod)
		})
	}
}

func (s *balancerSite) testClasses(t *testing.T) {
	s.applyService(t, "foreign", "", "loadBalancerClass: example.test/other")
	s.fromInternet.awaitReachable(t,
		s.createBalancer(t, "own", "", "allocateLoadBalancerNodePorts: false, loadBalancerClass: "+v1.LoadBalancerClass))
	assertEqual(t, "the node ports", s.field(t, "service/own", ".spec.ports[*].nodePort"), "")
	foreign := rig.Get[corev1.Service](t, s.kubectl, "get", "service/foreign")
	assertEqual(t, "the status of a foreign class", foreign.Status, corev1.ServiceStatus{})
	assertEqual(t, "the finalizers of a foreign class", foreign.Finalizers, nil)

	addr := s.createBalancer(t, "former", "", "")
	s.fromInternet.awaitReachable(t, addr)
	s.kubectl.Run(t, "patch", "service/former", "-p", "spec: {type: ClusterIP}")
	eventually(t, func() error {
		return matches(s.field(t, "service/former", ".metadata.finalizers}{.status.conditions"), `^$`)
	})
	must(t, s.fromInternet.checkClosed(addr))
}

func (s *balancerSite) testHairpin(t *testing.T) {
	s.startPods(t, pod("narcissus", "dev-2", busyboxImage, running("hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp")))
	for i, variant := range [][2]string{{"", ""}, {"", localPolicy}, {internalType, ""}} {
		addr := s.createBalancer(t, fmt.Sprint("mirror", i), variant[0],
			"selector: {app: narcissus}, ports: [{port: 7, targetPort: 8080}], "+variant[1])
		s.fetch(t, "narcissus", "http://"+addr, "narcissus")
		s.fetch(t, "client", "http://"+addr, "narcissus")
	}
}

func (s *balancerSite) testNoBackend(t *testing.T) {
	for i, policy := range []string{"", localPolicy} {
		name := fmt.Sprint("empty", i)
		addr := s.createBalancer(t, name, "", "selector: {app: nobody}, "+policy)
		for _, network := range []string{"tcp", "udp"} {
			eventually(t, func() error { return s.fromInternet.checkRejected(network, addr) })
		}
		flow, err := s.fromInternet.dial("udp", addr, replyTimeout)
		must(t, err)
		defer flow.Close()
		if flow.checkAnsweredBy("one") == nil {
			t.Error("answered with no backend")
		}
		s.applyService(t, name, "", "selector: {app: one}, "+policy)
		eventually(t, func() error { return flow.checkAnsweredBy("one") })
	}
}

func (s *balancerSite) testBackendRotation(t *testing.T) {
	// With local traffic, the pod that replies shows which node was picked.
	byNode, anywhere := s.createBalancer(t, "by-node", "", localPolicy), s.createBalancer(t, "anywhere", "", "selector: {app: one}")
	inRotation := func(name string, nodes ...string) func() error {
		return func() error {
			return matches(strings.Join(s.loadBalancer(t, name).Status.Live.Backends, " "), "^"+strings.Join(nodes, " ")+"$")
		}
	}
	both := func() error { return s.fromInternet.checkSpread("tcp", byNode, "one", "two") }
	eventually(t, both)
	eventually(t, func() error { return s.fromInternet.checkSpread("tcp", anywhere, "one") })
	var open []echoConn
	for range 20 {
		first, _ := s.fromInternet.openConn(t, "tcp", byNode)
		second, _ := s.fromInternet.openConn(t, "tcp", anywhere)
		open = append(open, first, second)
	}
	stillOpen := func() {
		t.Helper()
		for _, l := range open {
			_, err := l.request("", replyTimeout)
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
	eventually(t, func() error { return s.fromInternet.checkSpread("tcp", byNode, "one") })
	stillOpen()
	s.kubectl.Run(t, "label", "node/dev-1", corev1.LabelNodeExcludeBalancers+"=")
	readmit := func() { s.kubectl.Run(t, "label", "nodes", "--all", corev1.LabelNodeExcludeBalancers+"-") }
	t.Cleanup(readmit)
	s.awaitBalancerCondition(t, "anywhere", metav1.ConditionFalse, "every node has the label")
	readmit()
	s.awaitAddress(t, "anywhere")
	eventually(t, both)
	eventually(t, inRotation("anywhere", "dev-1", "dev-2"))

	node := rig.NetworkOf(t, s.machineSandbox(t, "dev-2").PID)
	revive := func() { node.Run("nft 'add table ip dead; delete table ip dead'") }
	defer revive()
	node.Run("nft 'add table ip dead; add chain ip dead in { type filter hook prerouting priority -400; }; add rule ip dead in iifname eth0 drop'")
	nstest.Eventually(t, deadlineFactor*3*time.Second, func() error {
		return errors.Join(s.fromInternet.checkSpread("tcp", byNode, "one"), s.fromInternet.checkSpread("udp", anywhere, "one"))
	})
	revive()
	eventually(t, both)
	s.awaitReady(t, s.name)
}

// testBackends is a subtest of TestJoinedMachines.
func (f *fleet) testBackends(t *testing.T) {
	fromInternet := echoClient{Host: f.internet}
	f.createPool(t, "public", "203.0.113.16/29", "--default")
	f.loadEcho(t)
	f.startPods(t, echoPod("at-ann", "ann"), echoPod("at-cat", "cat"))
	defer f.kubectl.Run(t, "delete", "pods", "-l", "role=echo")
	strict := rig.NetworkOf(t, f.ann.pid)
	defer strict.Run("echo %s >/proc/sys/net/ipv4/conf/all/rp_filter",
		strict.Run("cd /proc/sys/net/ipv4/conf/all; cat rp_filter; echo 1 >rp_filter"))

	kept, anywhere := f.createBalancer(t, "kept", "", localPolicy), f.createBalancer(t, "anywhere", "", "")
	for _, network := range []string{"tcp", "udp"} {
		eventually(t, func() error { return fromInternet.checkSpread(network, kept, "at-ann", "at-cat") })
		eventually(t, func() error { return fromInternet.checkSpread(network, anywhere, "at-ann", "at-cat") })
		_, a := fromInternet.openConn(t, network, kept)
		assertEqual(t, "the client's address", a.client, internetAddress)
	}
	large := f.createBalancer(t, "large", "", localPolicy+", selector: {app: cat}, ports: [{port: 7, targetPort: 8080}]")
	eventually(t, func() error { return get(f.internet, "http://"+large+"/large") })

	inner := f.createBalancer(t, "inner", internalType, "")
	echoClient{Host: f.net}.awaitReachable(t, inner)
	neighbour := echoClient{Host: rig.NetworkOf(t, f.first.router.PID)}
	host, _, _ := strings.Cut(inner, ":")
	neighbour.Run("ip route add %s via 192.168.1.10", host)
	defer neighbour.Run("ip route del %s", host)
	must(t, neighbour.checkClosed(inner))
	nodePort := func(service string) string {
		return "192.168.1.10:" + f.field(t, "service/"+service, ".spec.ports[0].nodePort")
	}
	must(t, neighbour.checkClosed(nodePort("anywhere")))
	must(t, neighbour.checkClosed(nodePort("inner")))
	f.kubectl.Run(t, "expose", "pod/at-ann", "--name=direct", "--type=NodePort", "--port=7000")
	defer f.deleteService(t, "direct")
	neighbour.openConn(t, "tcp", nodePort("direct"))
	f.kubectl.Run(t, "patch", "service/direct", "--patch", `{"spec": {"type": "LoadBalancer"}}`)
	neighbour.awaitClosed(t, nodePort("direct"))

	builtIn := f.createBalancer(t, "built-in", inPool(v1.BuiltInExternalPool), "")
	echoClient{Host: f.net}.awaitReachable(t, builtIn)
	eventually(t, func() error {
		return succeeded(f.exec("ann", "(echo; sleep 1) | nc %s", strings.Replace(builtIn, ":", " ", 1)), "^at-")
	})
	f.addRoute(t, f.network(t).String())
	must(t, fromInternet.checkClosed(builtIn))

	other := f.newNamespace(t, "dev")
	other.startPods(t, pod("client", "dev-1", busyboxImage))
	private := f.loadBalancer(t, "anywhere").Spec.VirtualAddress + ":7"
	assertEqual(t, "what another cluster reaches", other.reachable(t, "client", inner, private, builtIn, anywhere), []string{anywhere})
}
