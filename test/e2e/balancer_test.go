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

// site is the cluster dev between the internet and an office, with a default pool on the link to each.
// The pods one and two run the echo program, on dev-1 and dev-2.
type site struct {
	*cluster
	world, desk, self caller
}

func newSite(t *testing.T) *site {
	c := dev(t)
	s := &site{cluster: c, world: caller{Host: c.internet}, desk: caller{Host: nstest.NewHost(t)}, self: caller{Host: c.net}}
	c.net.Connect("lan", "192.168.50.1/24", s.desk.Host, "eth0", officeAddress+"/24")
	t.Cleanup(func() { c.net.Run("ip link del lan") })
	s.desk.Run("ip route add default via 192.168.50.1")
	c.loadEcho(t)
	c.start(t, echoPod("one", "dev-1"), echoPod("two", "dev-2"), pod("client", "dev-1", busyboxImage))
	return s
}

func (c *cluster) loadEcho(t testing.TB) {
	t.Helper()
	c.Wetdock.Run(t, "image", "load", c.name, rig.Archive(t, echoImage, rig.Program(t, "echo")))
}

func echoPod(name, node string) *corev1.Pod {
	return pod(name, node, echoImage, func(p *corev1.Pod) { p.Labels["role"] = "echo" })
}

// pool makes a pool, which lasts until the test ends.
func (c *cluster) pool(t testing.TB, name, addresses string, flags ...string) {
	t.Helper()
	c.Wetdock.With("pool", "create", name, "--range", addresses).Run(t, flags...)
	t.Cleanup(func() { c.management.Run(t, "delete", "addresspool", name, "--ignore-not-found", "--timeout=60s") })
}

// route has the internet send a range to the host until the test ends.
func (h *host) route(t testing.TB, to string) {
	t.Helper()
	h.internet.Run("ip route add %s via %s", to, hostAddress)
	t.Cleanup(func() { h.internet.Run("ip route del %s", to) })
}

// offer makes or changes a LoadBalancer Service, which lasts until the test ends. Unless spec says otherwise,
// it leads port 7 of TCP and UDP to every echo pod.
func (c *cluster) offer(t testing.TB, name, annotations, spec string) {
	t.Helper()
	for field, usual := range map[string]string{"selector": "{role: echo}", "ports": echoPorts(7)} {
		if !strings.Contains(spec, field+":") {
			spec = field + ": " + usual + ", " + spec
		}
	}
	c.kubectl.WithInput(fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: %s, annotations: {%s}}\nspec: {type: LoadBalancer, %s}", name, annotations, spec)).
		Run(t, "apply", "--server-side", "-f", "-")
	t.Cleanup(func() { c.withdraw(t, name) })
}

func (c *cluster) withdraw(t testing.TB, name string) {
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

// address waits until the Service's load balancer is ready, with a message that has the patterns.
func (c *cluster) address(t testing.TB, name string, patterns ...string) string {
	t.Helper()
	return c.awaitVerdict(t, name, metav1.ConditionTrue, patterns...).Status.LoadBalancer.Ingress[0].IP
}

func (c *cluster) awaitVerdict(t testing.TB, name string, want metav1.ConditionStatus, patterns ...string) (s corev1.Service) {
	t.Helper()
	eventually(t, func() error {
		s = rig.Get[corev1.Service](t, c.kubectl, "get", "service", name)
		return hasCondition(s.Status.Conditions, v1.ConditionLoadBalancerReady, want, patterns...)
	})
	return s
}

// balance is offer and address together. It returns the address with port 7.
func (c *cluster) balance(t testing.TB, name, annotations, spec string) string {
	t.Helper()
	c.offer(t, name, annotations, spec)
	return c.address(t, name) + ":7"
}

// pending waits until the Service has no address, and both its condition and a Warning say why.
func (c *cluster) pending(t testing.TB, name, reason string, patterns ...string) {
	t.Helper()
	same(t, "the addresses of "+name, len(c.awaitVerdict(t, name, metav1.ConditionFalse, patterns...).Status.LoadBalancer.Ingress), 0)
	eventually(t, func() error {
		return printed(c.kubectl.Try("events", "--for", "service/"+name, "--types", "Warning"), append(patterns, reason)...)
	})
}

// record is the load balancer as wetdock lb list shows it.
func (c *cluster) record(t testing.TB, name string) v1.LoadBalancer {
	t.Helper()
	for _, lb := range rig.Get[v1.LoadBalancerList](t, c.Wetdock, "lb", "list", c.name).Items {
		if lb.Spec.Service == c.namespace+"/"+name {
			return lb
		}
	}
	t.Fatalf("lb list does not show %s", name)
	return v1.LoadBalancer{}
}

func (c *cluster) used(t testing.TB, pool string) int32 {
	t.Helper()
	return rig.Get[v1.AddressPool](t, c.management, "get", "addresspool", pool).Status.Used
}

func TestLoadBalancers(t *testing.T) {
	s := newSite(t)
	t.Run("the built-in pools work at once", s.worksAtOnce)

	s.pool(t, "public", "203.0.113.16/29", "--default")
	s.pool(t, "office", "192.168.50.200-192.168.50.207", "--internal", "--via", "lan", "--default")

	t.Run("a routed range", s.routedRange)
	t.Run("a project's default", s.projectDefault)
	t.Run("the host's own address", s.ownAddress)
	t.Run("one-to-one NAT", s.behindNAT)
	t.Run("kept, reserved and released addresses", s.keepsAddresses)
	t.Run("a race for few addresses", s.races)
	t.Run("each reason for pending clears", s.pendingClears)

	t.Run("internal means internal", s.internalMeansInternal)
	t.Run("ICMP errors count only from the office", s.complaints)
	t.Run("a change of kind ends open connections", s.changesKind)
	t.Run("the clouds' spellings", s.spellings)
	t.Run("Traefik", s.traefik)

	t.Run("source ranges", s.sourceRanges)
	t.Run("local traffic", s.localTraffic)
	t.Run("affinity", s.affinity)
	t.Run("classes and node ports", s.classes)
	t.Run("a pod reaches its own", s.hairpin)
	t.Run("no backend", s.noBackend)
	t.Run("draining, excluded and dead nodes", s.rotation)

	t.Run("nothing else passes", s.nothingElse)
	t.Run("firewall rules", s.firewallRules)
	t.Run("flushed rules", s.flushed)
	t.Run("lb list and metrics", s.seen)
}
