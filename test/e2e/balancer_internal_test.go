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

// These parts of TestLoadBalancers show that internal means internal.

func (s *site) noExternalAddress(t *testing.T) {
	t.Helper()
	for _, lb := range rig.Get[v1.LoadBalancerList](t, s.management, "get", "loadbalancers").Items {
		if lb.Spec.Address != "" && lb.Spec.Type != v1.Internal {
			t.Errorf("%s holds the external address %s", lb.Name, lb.Spec.Address)
		}
	}
}

func (s *site) internalMeansInternal(t *testing.T) {
	inner := s.balance(t, "inner", internalType, "selector: {app: one}")
	s.noExternalAddress(t)
	s.desk.reaches(t, inner)
	s.self.reaches(t, inner)
	host, _, _ := strings.Cut(inner, ":")
	eventually(t, func() error { return printed(s.exec("client", "(echo; sleep 1) | nc %s 7", host), "^one ") })

	s.route(t, "192.168.50.0/24")
	must(t, s.world.shut(inner))
	must(t, s.desk.shut(s.balance(t, "hidden", inPool(v1.BuiltInInternalPool), "")))

	// An answer to a forged address would go to the office, so the pod's log must tell what arrived.
	forger := caller{s.internet, "192.168.50.99"}
	s.internet.Run("ip address add %s/32 dev lo", forger.address)
	defer s.internet.Run("ip address del %s/32 dev lo", forger.address)
	outer := s.balance(t, "outer", "", "selector: {app: one}")
	s.world.reaches(t, outer)
	eventually(t, func() error {
		_, _ = forger.say("udp", inner, "note to the internal one", silence)
		_, _ = forger.say("udp", outer, "note to the external one", silence)
		return printed(s.kubectl.Try("logs", "one"), "note to the external one")
	})
	if log := s.kubectl.Run(t, "logs", "one"); strings.Contains(log, "internal") {
		t.Errorf("a forged packet from the internet arrived:\n%s", log)
	}
}

// complaints are ICMP errors about an open connection. The path's MTU depends on them.
func (s *site) complaints(t *testing.T) {
	s.start(t, pod("listener", "dev-1", busyboxImage, running("exec nc -ll -p 7000 -e cat")))
	inner := s.balance(t, "inner", internalType, localPolicy+", selector: {app: listener}")
	s.route(t, "192.168.50.0/24")
	open, _ := s.desk.hold(t, "tcp", inner)
	server, client := netip.MustParseAddrPort(inner), netip.MustParseAddrPort(open.LocalAddr().String())
	quoted, err := (&ipv4.Header{Version: 4, Len: 20, TotalLen: 1500, TTL: 64, Protocol: 6, Src: server.Addr().AsSlice(), Dst: client.Addr().AsSlice()}).Marshal()
	must(t, err)
	quoted = append(binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(quoted, server.Port()), client.Port()), make([]byte, 16)...)
	message, err := (&icmp.Message{Type: ipv4.ICMPTypeDestinationUnreachable, Code: 4, Body: &icmp.DstUnreach{Data: quoted}}).Marshal(nil)
	must(t, err)
	for _, from := range []caller{s.world, s.world, s.desk} {
		raw, err := from.dial("ip4:icmp", server.Addr().String(), answerLimit)
		must(t, err)
		_, err = raw.Write(message)
		must(t, errors.Join(err, raw.Close()))
	}
	// The line's fourth number counts the "destination unreachable" that the pod has got.
	eventually(t, func() error {
		return printed(s.exec("listener", "grep '^Icmp: [0-9]' /proc/net/snmp"), `^Icmp: \d+ \d+ \d+ 1 `)
	})
}

func (s *site) changesKind(t *testing.T) {
	s.route(t, "192.168.50.0/24")
	outer := s.balance(t, "turncoat", "", "")
	stream, _ := s.world.hold(t, "tcp", outer)
	flow, _ := s.world.hold(t, "udp", outer)

	s.offer(t, "turncoat", internalType, "")
	inner := s.address(t, "turncoat", "^internal") + ":7"
	for _, l := range []line{stream, flow} {
		if a, err := l.say("", silence); err == nil {
			t.Errorf("%s from the internet is still answered: %v", l.RemoteAddr().Network(), a)
		}
	}
	must(t, s.world.shut(outer))
	s.noExternalAddress(t)
	stream, _ = s.desk.hold(t, "tcp", inner)
	must(t, s.world.shut(inner))

	s.offer(t, "turncoat", "wetdock.io/load-balancer-type: external", "")
	s.world.reaches(t, s.address(t, "turncoat", "^external")+":7")
	if a, err := stream.say("", silence); err == nil {
		t.Errorf("the internal address is still answered: %v", a)
	}
	must(t, s.world.shut(inner))
}

func (s *site) spellings(t *testing.T) {
	const beta = "service.beta.kubernetes.io/"
	for i, annotation := range []string{
		"networking.gke.io/load-balancer-type: INTERNAL", beta + "azure-load-balancer-internal: 'True'", beta + "aws-load-balancer-internal: 0.0.0.0/0",
	} {
		s.desk.reaches(t, s.balance(t, fmt.Sprint("cloud", i), annotation, ""))
	}
	s.offer(t, "misspelt", "cloud.google.com/load-balancer-type: Internl", "")
	s.pending(t, "misspelt", "InvalidAnnotation", "Internl")
	s.offer(t, "torn", internalType+", "+beta+"aws-load-balancer-scheme: internet-facing", "")
	s.pending(t, "torn", "InvalidAnnotation", "internet-facing")
	s.noExternalAddress(t)

	// One that was open closes too.
	addr := s.balance(t, "open", "", "")
	s.world.reaches(t, addr)
	s.offer(t, "open", "wetdock.io/load-balancer-type: private", "")
	s.pending(t, "open", "InvalidAnnotation", "private")
	must(t, s.world.shut(addr))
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

func (s *site) traefik(t *testing.T) {
	const image = "loaded.test/traefik:3"
	s.Wetdock.Run(t, "image", "load", s.name, rig.Archive(t, image, rig.Program(t, "traefik")))
	s.kubectl.Run(t, "create", "serviceaccount", "traefik")
	s.kubectl.Run(t, "create", "rolebinding", "traefik", "--clusterrole=cluster-admin", "--serviceaccount="+s.namespace+":traefik")
	s.start(t, pod("traefik", "", image, func(p *corev1.Pod) {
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
	s.offer(t, "traefik", `cloud.google.com/load-balancer-type: "Internal"`, "selector: {app: traefik}, ports: [{port: 80, targetPort: 8000}]")
	address := s.address(t, "traefik")

	req, err := http.NewRequest(http.MethodGet, "http://"+address, nil)
	must(t, err)
	req.Host = "shop.example.test"
	eventually(t, func() error { return send(s.desk.Host, req, "Hello from web-") })
	s.kubectl.Run(t, "wait", "ingress/web", "--for=jsonpath={.status.loadBalancer.ingress[0].ip}="+address, "--timeout=60s")
	s.route(t, "192.168.50.0/24")
	must(t, s.world.rejected("tcp", address+":80"))
	s.noExternalAddress(t)
}
