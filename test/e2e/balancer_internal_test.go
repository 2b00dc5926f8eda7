//go:build e2e && linux

package e2e

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/test/rig"
)

// These subtests of TestLoadBalancers show that an internal load balancer cannot be reached from the internet.

func (s *balancerSite) assertNoExternalAddress(t *testing.T) {
	t.Helper()
	for _, lb := range rig.Get[v1.LoadBalancerList](t, s.management, "get", "loadbalancers").Items {
		if lb.Spec.Address != "" && lb.Spec.Type != v1.Internal {
			t.Errorf("%s holds the external address %s", lb.Name, lb.Spec.Address)
		}
	}
}

func (s *balancerSite) testInternalOnly(t *testing.T) {
	inner := s.createBalancer(t, "inner", internalType, "selector: {app: one}")
	s.assertNoExternalAddress(t)
	s.fromOffice.awaitReachable(t, inner)
	s.fromHost.awaitReachable(t, inner)
	host, _, _ := strings.Cut(inner, ":")
	eventually(t, func() error { return succeeded(s.exec("client", "(echo; sleep 1) | nc %s 7", host), "^one ") })

	s.addRoute(t, "192.168.50.0/24")
	must(t, s.fromInternet.checkClosed(inner))
	must(t, s.fromOffice.checkClosed(s.createBalancer(t, "hidden", inPool(v1.BuiltInInternalPool), "")))

	// A reply to a forged address would go to the office, so only the pod's log shows what arrived.
	forger := echoClient{s.internet, "192.168.50.99"}
	s.internet.Run("ip address add %s/32 dev lo", forger.address)
	defer s.internet.Run("ip address del %s/32 dev lo", forger.address)
	outer := s.createBalancer(t, "outer", "", "selector: {app: one}")
	s.fromInternet.awaitReachable(t, outer)
	eventually(t, func() error {
		_, _ = forger.request("udp", inner, "note to the internal one", noReplyTimeout)
		_, _ = forger.request("udp", outer, "note to the external one", noReplyTimeout)
		return succeeded(s.kubectl.Try("logs", "one"), "note to the external one")
	})
	if log := s.kubectl.Run(t, "logs", "one"); strings.Contains(log, "internal") {
		t.Errorf("a forged packet from the internet arrived:\n%s", log)
	}
}

// testICMPErrors sends ICMP errors about an open connection. Path MTU discovery depends on them.
func (s *balancerSite) testICMPErrors(t *testing.T) {
	s.startPods(t, pod("listener", "dev-1", busyboxImage, running("exec nc -ll -p 7000 -e cat")))
	inner := s.createBalancer(t, "inner", internalType, localPolicy+", selector: {app: listener}")
	s.addRoute(t, "192.168.50.0/24")
	open, _ := s.fromOffice.openConn(t, "tcp", inner)
	server, client := netip.MustParseAddrPort(inner), netip.MustParseAddrPort(open.LocalAddr().String())
	quoted, err := (&ipv4.Header{Version: 4, Len: 20, TotalLen: 1500, TTL: 64, Protocol: 6, Src: server.Addr().AsSlice(),
		Dst: client.Addr().AsSlice()}).Marshal()
	must(t, err)
	quoted = append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(quoted, server.Port()), client.Port()), make([]byte, 16)...)
	message, err := (&icmp.Message{Type: ipv4.ICMPTypeDestinationUnreachable, Code: 4, Body: &icmp.DstUnreach{Data: quoted}}).Marshal(nil)
	must(t, err)
	for _, from := range []echoClient{s.fromInternet, s.fromInternet, s.fromOffice} {
		raw, err := from.dial("ip4:icmp", server.Addr().String(), replyTimeout)
		must(t, err)
		_, err = raw.Write(message)
		must(t, errors.Join(err, raw.Close()))
	}
	// The line's fourth number counts the "destination unreachable" messages that the pod has received.
	eventually(t, func() error {
		return succeeded(s.exec("listener", "grep '^Icmp: [0-9]' /proc/net/snmp"), `^Icmp: \d+ \d+ \d+ 1 `)
	})
}

func (s *balancerSite) testTypeChange(t *testing.T) {
	s.addRoute(t, "192.168.50.0/24")
	outer := s.createBalancer(t, "turncoat", "", "")
	stream, _ := s.fromInternet.openConn(t, "tcp", outer)
	flow, _ := s.fromInternet.openConn(t, "udp", outer)

	s.applyService(t, "turncoat", internalType, "")
	inner := s.awaitAddress(t, "turncoat", "^internal") + ":7"
	for _, l := range []echoConn{stream, flow} {
		if a, err := l.request("", noReplyTimeout); err == nil {
			t.Errorf("%s from the internet is still answered: %v", l.RemoteAddr().Network(), a)
		}
	}
	must(t, s.fromInternet.checkClosed(outer))
	s.assertNoExternalAddress(t)
	stream, _ = s.fromOffice.openConn(t, "tcp", inner)
	must(t, s.fromInternet.checkClosed(inner))

	s.applyService(t, "turncoat", "wetdock.io/load-balancer-type: external", "")
	s.fromInternet.awaitReachable(t, s.awaitAddress(t, "turncoat", "^external")+":7")
	if a, err := stream.request("", noReplyTimeout); err == nil {
		t.Errorf("the internal address is still answered: %v", a)
	}
	must(t, s.fromInternet.checkClosed(inner))
}

func (s *balancerSite) testCloudAnnotations(t *testing.T) {
	const beta = "service.beta.kubernetes.io/"
	for i, annotation := range []string{
		"networking.gke.io/load-balancer-type: INTERNAL", beta + "azure-load-balancer-internal: 'True'",
		beta + "aws-load-balancer-internal: 0.0.0.0/0",
	} {
		s.fromOffice.awaitReachable(t, s.createBalancer(t, fmt.Sprint("cloud", i), annotation, ""))
	}
	s.applyService(t, "misspelt", "cloud.google.com/load-balancer-type: Internl", "")
	s.awaitPending(t, "misspelt", "InvalidAnnotation", "Internl")
	s.applyService(t, "torn", internalType+", "+beta+"aws-load-balancer-scheme: internet-facing", "")
	s.awaitPending(t, "torn", "InvalidAnnotation", "internet-facing")
	s.assertNoExternalAddress(t)

	// An invalid annotation also closes a load balancer that was open.
	addr := s.createBalancer(t, "open", "", "")
	s.fromInternet.awaitReachable(t, addr)
	s.applyService(t, "open", "wetdock.io/load-balancer-type: private", "")
	s.awaitPending(t, "open", "InvalidAnnotation", "private")
	must(t, s.fromInternet.checkClosed(addr))
}

const ingress = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web}
spec:
  rules:
  - host: shop.example.test
    http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]}
`

func (s *balancerSite) testTraefik(t *testing.T) {
	const image = "loaded.test/traefik:3"
	s.Wetdock.Run(t, "image", "load", s.name, rig.Archive(t, image, rig.ToolImage(t, "traefik")))
	s.kubectl.Run(t, "create", "serviceaccount", "traefik")
	s.kubectl.Run(t, "create", "rolebinding", "traefik", "--clusterrole=cluster-admin", "--serviceaccount="+s.namespace+":traefik")
	s.startPods(t, pod("traefik", "", image, func(p *corev1.Pod) {
		p.Spec.ServiceAccountName = "traefik"
		p.Spec.Containers[0].Args = []string{
			"--entrypoints.web.address=:8000", "--global.checknewversion=false",
			"--providers.kubernetesingress.namespaces=" + s.namespace, "--providers.kubernetesingress.disableclusterscoperesources",
			"--providers.kubernetesingress.ingressendpoint.publishedservice=" + s.namespace + "/traefik",
		}
	}))
	defer s.kubectl.Run(t, "delete", "pod/traefik", "deployment/web", "--wait=false")
	s.deploy(t, "web", 1)
	s.apply(t, ingress)
	s.applyService(t, "traefik", `cloud.google.com/load-balancer-type: "Internal"`,
		"selector: {app: traefik}, ports: [{port: 80, targetPort: 8000}]")
	address := s.awaitAddress(t, "traefik")

	req, err := http.NewRequest(http.MethodGet, "http://"+address, nil)
	must(t, err)
	req.Host = "shop.example.test"
	eventually(t, func() error { return send(s.fromOffice.Host, req, "Hello from web-") })
	s.kubectl.Run(t, "wait", "ingress/web", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}="+address, "--timeout=60s")
	s.addRoute(t, "192.168.50.0/24")
	must(t, s.fromInternet.checkRejected("tcp", address+":80"))
	s.assertNoExternalAddress(t)
}
