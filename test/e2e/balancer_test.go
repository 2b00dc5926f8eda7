//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

const (
	echoImage = "loaded.test/echo:1"
	// internetAddress is on the host's link wan, and officeAddress on its link lan.
	internetAddress = "203.0.113.254"
	officeAddress   = "192.168.50.2"

	internalType = "wetdock.io/load-balancer-type: internal"
	localPolicy  = "externalTrafficPolicy: Local"
)

// balancerSite is the cluster dev between the internet and an office, with a default pool on the link to each. The pods
// "one" and "two" run the echo server, on dev-1 and dev-2.
type balancerSite struct {
	*cluster
	fromInternet, fromOffice, fromHost echoClient
}

func newBalancerSite(t *testing.T) *balancerSite {
	c := dev(t)
	s := &balancerSite{cluster: c, fromInternet: echoClient{Host: c.internet}, fromOffice: echoClient{Host: nstest.NewHost(t)},
		fromHost: echoClient{Host: c.net}}
	c.net.Connect("lan", "192.168.50.1/24", s.fromOffice.Host, "eth0", officeAddress+"/24")
	t.Cleanup(func() { c.net.Run("ip link del lan") })
	s.fromOffice.Run("ip route add default via 192.168.50.1")
	c.loadEcho(t)
	c.startPods(t, echoPod("one", "dev-1"), echoPod("two", "dev-2"), pod("client", "dev-1", busyboxImage))
	return s
}

func (c *cluster) loadEcho(t testing.TB) {
	t.Helper()
	c.Wetdock.Run(t, "image", "load", c.name, rig.Archive(t, echoImage, rig.ToolImage(t, "echo")))
}

func echoPod(name, node string) *corev1.Pod {
	return pod(name, node, echoImage, func(p *corev1.Pod) { p.Labels["role"] = "echo" })
}

// createPool creates an address pool, which is deleted when the test ends.
func (c *cluster) createPool(t testing.TB, name, addresses string, flags ...string) {
	t.Helper()
	c.Wetdock.With("pool", "create", name, "--range", addresses).Run(t, flags...)
	t.Cleanup(func() { c.management.Run(t, "delete", "addresspool", name, "--ignore-not-found", "--timeout=60s") })
}

// addRoute routes a range from the internet to the host until the test ends.
func (h *host) addRoute(t testing.TB, to string) {
	t.Helper()
	h.internet.Run("ip route add %s via %s", to, hostAddress)
	t.Cleanup(func() { h.internet.Run("ip route del %s", to) })
}

// applyService creates or updates a LoadBalancer Service, which is deleted when the test ends. Unless spec overrides
// that, the Service forwards TCP and UDP port 7 to every echo pod.
func (c *cluster) applyService(t testing.TB, name, annotations, spec string) {
	t.Helper()
	for field, usual := range map[string]string{"selector": "{role: echo}", "ports": echoPorts(7)} {
		if !strings.Contains(spec, field+":") {
			spec = field + ": " + usual + ", " + spec
		}
	}
	c.kubectl.WithInput(fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: %s, annotations: {%s}}\nspec: {type: LoadBalancer, %s}", name, annotations, spec)).
		Run(t, "apply", "--server-side", "-f", "-")
	t.Cleanup(func() { c.deleteService(t, name) })
}

func (c *cluster) deleteService(t testing.TB, name string) {
	t.Helper()
	if t.Failed() {
		t.Log(c.Wetdock.Try("lb", "list").Stdout)
	}
	c.kubectl.Run(t, "delete", "service", name, "--ignore-not-found", "--timeout=60s")
}

func echoPorts(numbers ...int) string {
	var ports []string
	for _, n := range numbers {
		ports = append(ports, fmt.Sprintf("{name: tcp%[1]d, port: %[1]d, targetPort: 7000}, {name: udp%[1]d, port: %[1]d, targetPort: 7000, protocol: UDP}", n))
	}
	return "[" + strings.Join(ports, ", ") + "]"
}

// awaitAddress waits until the Service's load balancer is ready with a message that matches the patterns, and returns
// its address.
func (c *cluster) awaitAddress(t testing.TB, name string, patterns ...string) string {
	t.Helper()
	return c.awaitBalancerCondition(t, name, metav1.ConditionTrue, patterns...).Status.LoadBalancer.Ingress[0].IP
}

func (c *cluster) awaitBalancerCondition(t testing.TB, name string, want metav1.ConditionStatus, patterns ...string) (s corev1.Service) {
	t.Helper()
	eventually(t, func() error {
		s = rig.Get[corev1.Service](t, c.kubectl, "get", "service", name)
		return hasCondition(s.Status.Conditions, v1.ConditionLoadBalancerReady, want, patterns...)
	})
	return s
}

// createBalancer calls applyService and awaitAddress. It returns the address with port 7.
func (c *cluster) createBalancer(t testing.TB, name, annotations, spec string) string {
	t.Helper()
	c.applyService(t, name, annotations, spec)
	return c.awaitAddress(t, name) + ":7"
}

// awaitPending waits until the Service has no address, and both its condition and a Warning event give the reason.
func (c *cluster) awaitPending(t testing.TB, name, reason string, patterns ...string) {
	t.Helper()
	assertEqual(t, "the addresses of "+name,
		len(c.awaitBalancerCondition(t, name, metav1.ConditionFalse, patterns...).Status.LoadBalancer.Ingress), 0)
	eventually(t, func() error {
		return succeeded(c.kubectl.Try("events", "--for", "service/"+name, "--types", "Warning"), append(patterns, reason)...)
	})
}

// loadBalancer returns a Service's LoadBalancer object, as wetdock lb list shows it.
func (c *cluster) loadBalancer(t testing.TB, name string) v1.LoadBalancer {
	t.Helper()
	for _, lb := range rig.Get[v1.LoadBalancerList](t, c.Wetdock, "lb", "list", c.name).Items {
		if lb.Spec.Service == c.namespace+"/"+name {
			return lb
		}
	}
	t.Fatalf("lb list does not show %s", name)
	return v1.LoadBalancer{}
}

func (c *cluster) usedAddresses(t testing.TB, pool string) int32 {
	t.Helper()
	return rig.Get[v1.AddressPool](t, c.management, "get", "addresspool", pool).Status.Used
}

func TestLoadBalancers(t *testing.T) {
	s := newBalancerSite(t)
	t.Run("the built-in pools work at once", s.testBuiltInPools)

	s.createPool(t, "public", "203.0.113.16/29", "--default")
	s.createPool(t, "office", "192.168.50.200-192.168.50.207", "--internal", "--via", "lan", "--default")

	t.Run("a routed range", s.testRoutedRange)
	t.Run("a project's default", s.testProjectDefault)
	t.Run("the host's own address", s.testHostAddress)
	t.Run("one-to-one NAT", s.testOneToOneNAT)
	t.Run("kept, reserved and released addresses", s.testStableAddresses)
	t.Run("a race for few addresses", s.testAllocationRace)
	t.Run("each reason for pending clears", s.testPendingClears)

	t.Run("internal means internal", s.testInternalOnly)
	t.Run("ICMP errors count only from the office", s.testICMPErrors)
	t.Run("a change of kind ends open connections", s.testTypeChange)
	t.Run("the clouds' spellings", s.testCloudAnnotations)
	t.Run("Traefik", s.testTraefik)

	t.Run("source ranges", s.testSourceRanges)
	t.Run("local traffic", s.testLocalTraffic)
	t.Run("affinity", s.testAffinity)
	t.Run("classes and node ports", s.testClasses)
	t.Run("a pod reaches its own", s.testHairpin)
	t.Run("no backend", s.testNoBackend)
	t.Run("draining, excluded and dead nodes", s.testBackendRotation)

	t.Run("nothing else passes", s.testOtherPortsClosed)
	t.Run("firewall rules", s.testFirewallRules)
	t.Run("flushed rules", s.testFlushedRules)
	t.Run("lb list and metrics", s.testListAndMetrics)
}
