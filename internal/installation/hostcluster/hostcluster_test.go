package hostcluster

import (
	"net/netip"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/network/ipam"
)

func TestNetworkAvoidsTheHostCluster(t *testing.T) {
	node := corev1.Node{
		Spec:   corev1.NodeSpec{PodCIDRs: []string{"10.217.3.0/24", "fd00::/64"}},
		Status: corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Address: "10.208.4.2"}, {Address: "node-1"}}},
	}
	service := corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "10.193.0.7"}}
	network, err := ipam.PickNetwork(guessRanges([]corev1.Node{node}, []corev1.Service{service}))
	if want := netip.MustParsePrefix("10.200.0.0/13"); err != nil || network != want {
		t.Errorf("got %v, %v; want %v", network, err, want)
	}
}

func TestAddressOf(t *testing.T) {
	for name, c := range map[string]struct {
		kind    corev1.ServiceType
		ingress []corev1.LoadBalancerIngress
		want    string
	}{
		"address": {corev1.ServiceTypeLoadBalancer, []corev1.LoadBalancerIngress{{IP: "203.0.113.7"}}, "203.0.113.7:443"},
		"name": {
			corev1.ServiceTypeLoadBalancer, []corev1.LoadBalancerIngress{{IP: "203.0.113.7", Hostname: "lb.example.com"}}, "lb.example.com:443",
		},
		"inside only": {corev1.ServiceTypeClusterIP, nil, "10.96.0.9:443"},
		"pending":     {corev1.ServiceTypeLoadBalancer, nil, "--advertise"},
		"node port":   {corev1.ServiceTypeNodePort, nil, "--advertise"},
	} {
		s := &corev1.Service{Spec: corev1.ServiceSpec{Type: c.kind, ClusterIP: "10.96.0.9", Ports: []corev1.ServicePort{{Port: 443}}}}
		s.Status.LoadBalancer.Ingress = c.ingress
		if got, err := addressOf(s); got != c.want && (err == nil || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %q, %v; want %s", name, got, err, c.want)
		}
	}
}
