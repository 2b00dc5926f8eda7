//go:build e2e && linux

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

// These parts of TestLoadBalancers are about who gets which address.

func inPool(name string) string { return v1.PoolAnnotation + ": " + name }

func (s *site) worksAtOnce(t *testing.T) {
	for kind, annotations := range map[string]string{"external": "", "internal": internalType} {
		addr := s.balance(t, kind, annotations, "")
		s.self.reaches(t, addr)
		if !s.network(t).Contains(netip.MustParseAddrPort(addr).Addr()) {
			t.Errorf("%s is outside the service's network", addr)
		}
		same(t, "ipMode", s.field(t, "service/"+kind, ".status.loadBalancer.ingress[0].ipMode"), "VIP")
		same(t, "the pool", s.record(t, kind).Spec.Pool, "default-"+kind)

		s.withdraw(t, kind)
		must(t, s.self.rejected("tcp", addr))
		if _, err := s.self.say("udp", addr, "", silence); !os.IsTimeout(err) {
			t.Errorf("a datagram to the released address: %v, want no answer and no error", err)
		}
	}
}

func (s *site) routedRange(t *testing.T) {
	s.pool(t, "routed", "198.51.100.128/30")
	s.route(t, "198.51.100.128/30")
	addr := s.balance(t, "far", inPool("routed"), "")
	same(t, "the address", addr, "198.51.100.128:7")
	s.world.reaches(t, addr)
	refused(t, s.Wetdock.Try("pool", "delete", "routed"), "in use", s.namespace+"/far")

	s.withdraw(t, "far")
	must(t, s.world.shut(addr))
	must(t, s.world.rejected("tcp", addr))
	s.Wetdock.Run(t, "pool", "delete", "routed")
}

func (s *site) projectDefault(t *testing.T) {
	before := s.balance(t, "before", "", "")
	s.Wetdock.Run(t, "lb", "default", "internal")
	defer s.Wetdock.Run(t, "lb", "default", "external")
	mentions(t, s.balance(t, "after", "", ""), `^192\.168\.50\.`)
	mentions(t, s.balance(t, "stated", "wetdock.io/load-balancer-type: external", ""), `^203\.0\.113\.`)
	s.world.reaches(t, before)
}

func (s *site) ownAddress(t *testing.T) {
	listen := func(addr string) {
		serveHTTP(t, s.net.Listen(addr), http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "the host") }))
	}
	hostAnswers := func(port string) error { return get(s.internet, "http://"+hostAddress+":"+port, "the host") }
	listen(":8001")
	s.pool(t, "own", hostAddress)
	on := func(port int, pod string) string {
		return fmt.Sprintf("selector: {app: %s}, ports: %s", pod, echoPorts(port))
	}
	s.offer(t, "first", inPool("own"), on(7, "one"))
	s.offer(t, "second", inPool("own"), on(8, "two"))
	same(t, "the addresses", []string{s.address(t, "first"), s.address(t, "second")}, []string{hostAddress, hostAddress})
	for _, from := range []caller{s.world, s.self} {
		eventually(t, func() error { return from.spread("tcp", hostAddress+":7", "one") })
		eventually(t, func() error { return from.spread("udp", hostAddress+":8", "two") })
	}

	for name, port := range map[string]int{"ssh": 22, "listener": 8001, "door": 7443} {
		s.offer(t, name, inPool("own"), on(port, "one"))
		s.pending(t, name, "PortTaken", "belongs to the host itself")
	}
	listen(":22")
	must(t, hostAnswers("22"))
	must(t, hostAnswers("8001"))
	must(t, connect(s.internet, frontDoor))

	s.offer(t, "third", inPool("own"), on(7, "two"))
	s.pending(t, "third", "PortTaken", "/first")
	s.withdraw(t, "first")
	eventually(t, func() error { return s.world.spread("tcp", hostAddress+":7", "two") })

	// A program that starts later gets its port as well.
	listen(":8")
	eventually(t, func() error { return hostAnswers("8") })
	s.awaitVerdict(t, "second", metav1.ConditionFalse, "8/TCP .* belongs to the host itself")
}

func (s *site) behindNAT(t *testing.T) {
	const public = "198.51.100.200"
	s.internet.Run("nft -f - <<END\ntable ip cloud {\nchain out { type nat hook output priority -100; ip daddr %s dnat to %s; }\n}\nEND", public, hostAddress)
	defer s.internet.Run("nft delete table ip cloud")
	s.route(t, public)
	s.pool(t, "nat", public, "--local-address", hostAddress)
	addr := s.balance(t, "nat", inPool("nat"), localPolicy)
	same(t, "the address", addr, public+":7")
	_, a := s.world.hold(t, "tcp", addr)
	same(t, "the client's address", a.client, internetAddress)
	s.self.reaches(t, addr)
	must(t, connect(s.internet, public+":7443"))
}

func (s *site) keepsAddresses(t *testing.T) {
	s.pool(t, "few", "203.0.113.32-203.0.113.35")
	s.Wetdock.Run(t, "pool", "reserve", "few", "203.0.113.33")
	next := func(name string) string { return s.balance(t, name, inPool("few"), "") }
	same(t, "the first two, around the reserved one", []string{next("a"), next("b")}, []string{"203.0.113.32:7", "203.0.113.34:7"})
	s.withdraw(t, "a")

	s.offer(t, "b", inPool("few"), "sessionAffinity: ClientIP, ports: "+echoPorts(9))
	s.world.reaches(t, "203.0.113.34:9")
	open, _ := s.world.hold(t, "tcp", "203.0.113.34:9")
	s.killService(t)
	s.Wetdock.Run(t, upShared...)
	same(t, "the released one comes last", []string{next("c"), next("d")}, []string{"203.0.113.35:7", "203.0.113.32:7"})
	same(t, "after an edit and a restart", s.address(t, "b"), "203.0.113.34")
	_, err := open.say("", answerLimit)
	must(t, err)

	s.offer(t, "e", inPool("few"), "")
	s.pending(t, "e", "PoolExhausted", "pool few")
	s.world.reaches(t, s.balance(t, "asks", "", "loadBalancerIP: 203.0.113.33"))
	s.withdraw(t, "c")
	same(t, "the address that came free", s.address(t, "e"), "203.0.113.35")
}

func (s *site) races(t *testing.T) {
	s.pool(t, "scarce", "203.0.113.40/30")
	var list strings.Builder
	for i := range 12 {
		fmt.Fprintf(&list, "---\n{apiVersion: v1, kind: Service, metadata: {name: racer%d, labels: {racer: x}, annotations: {%s}}, spec: {type: LoadBalancer, ports: [{port: 7}]}}\n", i, inPool("scarce"))
	}
	defer s.kubectl.Run(t, "delete", "services", "-l", "racer")
	s.kubectl.WithInput(list.String()).Run(t, "create", "-f", "-")
	eventually(t, func() error {
		var given []string
		for _, service := range rig.Get[corev1.ServiceList](t, s.kubectl, "get", "services", "-l", "racer").Items {
			if len(service.Status.Conditions) == 0 {
				return fmt.Errorf("%s has no verdict", service.Name)
			}
			for _, ingress := range service.Status.LoadBalancer.Ingress {
				given = append(given, ingress.IP)
			}
		}
		slices.Sort(given)
		same(t, "the addresses", given, []string{"203.0.113.40", "203.0.113.41", "203.0.113.42", "203.0.113.43"})
		return nil
	})
}

func (s *site) pendingClears(t *testing.T) {
	s.pool(t, "rationed", "203.0.113.48/30", "--quota", "1")
	s.balance(t, "holder", inPool("rationed"), "")
	s.offer(t, "quota", inPool("rationed"), "")
	s.pending(t, "quota", "QuotaExceeded", "pool rationed")
	mentions(t, s.Wetdock.Run(t, "lb", "list"), `/quota .*pending .*quota`)
	s.management.Run(t, "patch", "addresspool", "rationed", "--type=merge", "-p", "spec: {quota: 2}")
	s.address(t, "quota")

	s.offer(t, "outside", "", "loadBalancerIP: 203.0.113.56")
	s.offer(t, "unnamed", inPool("later"), "")
	s.pending(t, "outside", "AddressOutsidePools", `203\.0\.113\.56`)
	s.pending(t, "unnamed", "NoPool", "later")
	s.Wetdock.Run(t, "project", "create", "other")
	t.Cleanup(func() { s.management.Run(t, "delete", "project", "other", "--wait=false") })
	s.pool(t, "later", "203.0.113.56/30", "--grant", "other")
	same(t, "addresses from a pool that was not granted", s.used(t, "later"), 0)
	s.management.Run(t, "patch", "addresspool", "later", "--type=merge", "-p", "spec: {projects: [default], reserved: [{address: 203.0.113.59, project: other}]}")
	same(t, "the address that was asked for", s.address(t, "outside"), "203.0.113.56")
	s.address(t, "unnamed")

	for _, c := range []struct{ reason, spec string }{
		{"AddressTaken", "loadBalancerIP: 203.0.113.59"},
		{"UnsupportedProtocol", "ports: [{port: 7, protocol: SCTP}]"},
		{"UnsupportedFamily", "loadBalancerIP: '2001:db8::1'"},
	} {
		name := strings.ToLower(c.reason)
		s.offer(t, name, "", c.spec)
		s.pending(t, name, c.reason)
		s.world.reaches(t, s.balance(t, name, "", ""))
	}
	s.withdraw(t, "outside")
	s.withdraw(t, "unnamed")
}
