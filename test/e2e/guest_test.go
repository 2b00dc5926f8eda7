//go:build e2e && linux

package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// existingHostSetup adds a firewall like ufw's and Docker's, strict rp_filter, a VPN that routes wetdock's preferred
// range, and a link and rules that belong to other software.
const existingHostSetup = `
iptables -A INPUT -i lo -j ACCEPT
iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
iptables -P INPUT DROP
iptables -P FORWARD DROP
echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter
iptables -N DOCKER-USER
iptables -A FORWARD -j DOCKER-USER
nft 'add table inet theirs; add chain inet theirs in { type filter hook input priority 5; }; add rule inet theirs in tcp dport 23 drop'
ip link add docker0 type bridge
ip address add 172.17.0.1/16 dev docker0
ip link set docker0 up
ip route add ` + vpnRange + ` via 203.0.113.254
ip rule add from 172.17.0.0/16 lookup 77 priority 77
mkdir /run/containerd`

const vpnRange = "10.192.0.0/10"

const tunedCluster = `apiVersion: wetdock.io/v1
kind: Cluster
metadata:
  name: tuned
spec:
  nodes: 1
  network: {podRange: 10.50.0.0/16, serviceRange: 10.51.0.0/20}
  featureGates: {ContainerStopSignals: true}
  admissionPlugins: {enable: [DenyServiceExternalIPs], disable: [DefaultTolerationSeconds]}
  nodeLabels: {example.test/tier: gold, node-role.kubernetes.io/worker: ""}
  nodeTaints: [{key: example.test/busy, value: "yes", effect: PreferNoSchedule}]
  localMachines:
    cpu: 1500m
    memory: 2Gi
    mounts:
    - {source: %[1]q, target: /mnt/open}
    - {source: %[1]q, target: /mnt/locked, readOnly: true}
  addons:
    metricsServer: {enabled: false}
    dns:
      extraConfig: rewrite name alias.test web.example.test
      extraServers: |
        corp.test:53 {
          hosts {
            192.0.2.99 db.corp.test
          }
        }
---
`

// This test covers a service's whole lifecycle, on a host that other software uses too.
func TestGoodGuest(t *testing.T) {
	h := newHost(t, nstest.NewHost(t))
	h.sh(t, "%s", existingHostSetup)
	socket, err := net.Listen("unix", h.root+"/run/containerd/containerd.sock")
	must(t, err)
	callsToContainerd := countConnections(t, socket)
	firewall := h.sh(t, "iptables-save")
	h.Env.WithInput(firewall+"\n").Run(t, "iptables-restore") // A reload reorders the listing, and a later step reloads.
	before := h.state(t)

	sharedDir := filepath.Join(h.Dir, "a folder, shared")
	must(t, os.Mkdir(sharedDir, 0o755))
	must(t, os.WriteFile(filepath.Join(sharedDir, "from-host"), []byte("from the host"), 0o644))
	// The file is as an editor on Windows would save it.
	file := h.WriteFile(t, "\ufeff"+strings.ReplaceAll(fmt.Sprintf(tunedCluster, sharedDir), "\n", "\r\n"))
	h.Wetdock.Run(t, "up", "-f", file)
	h.loadBusybox(t, "tuned")
	c := h.newNamespace(t, "tuned")
	c.startPods(t, pod("web", "", helloImage),
		pod("shell", "", busyboxImage, c.claim(t, "data"), hostPath("open", "/mnt/open"), hostPath("locked", "/mnt/locked")))
	c.kubectl.Run(t, "expose", "pod/web", "--type=LoadBalancer", "--port=8080", "--load-balancer-ip=203.0.113.16")
	h.Wetdock.Run(t, "pool", "create", "public", "--range", "203.0.113.16")
	nodePort := "http://" + c.nodeAddress(t, "tuned-1") + ":" + c.field(t, "service/web", ".spec.ports[0].nodePort")
	assertWorks := func(t *testing.T) {
		t.Helper()
		c.fetch(t, "shell", "http://web:8080", "Hello from web")
		c.fetch(t, "shell", webURL, "The internet sees")
		eventually(t, func() error { return get(h.net, nodePort, "Hello from web") })
		for _, from := range []*nstest.Host{h.net, h.internet} {
			eventually(t, func() error { return get(from, "http://203.0.113.16:8080", "Hello from web") })
		}
	}

	t.Run("works behind a firewall that drops", assertWorks)
	t.Run("adds only tagged rules to it, and again after a reload", func(t *testing.T) {
		rules := h.sh(t, "iptables -S")
		assertMatches(t, rules, "-P INPUT DROP", "-P FORWARD DROP", "wetdock")
		for rule := range strings.Lines(rules) {
			rule = strings.TrimSpace(rule)
			if strings.HasPrefix(rule, "-A") && !strings.Contains(firewall, rule) {
				assertMatches(t, rule, "(?i)wetdock")
			}
		}
		h.Env.WithInput(firewall+"\n").Run(t, "iptables-restore")
		assertWorks(t)
	})
	t.Run("listens on loopback and its own links only", func(t *testing.T) {
		must(t, connect(h.net, "127.0.0.1:7443"))
		for _, addr := range []string{frontDoor, "172.17.0.1:7443", hostAddress + ":53"} {
			if connect(h.net, addr) == nil {
				t.Errorf("something listens on %s", addr)
			}
		}
	})
	t.Run("keeps out of the VPN's range", func(t *testing.T) {
		if got := h.network(t); got.Overlaps(netip.MustParsePrefix(vpnRange)) {
			t.Errorf("the service took %s", got)
		}
		assertFails(t, h.Wetdock.Try("up", "-f", h.WriteFile(t, clusterFile("clash", "{network: {podRange: 10.244.0.0/16}}"))), "podRange",
			vpnRange)
	})
	t.Run("follows the Cluster file", func(t *testing.T) { checkTunedCluster(t, c, sharedDir) })
	t.Run("turns add-ons off and on", func(t *testing.T) {
		addons := func() rig.Result {
			return c.kubectl.Try("get", "deployments,services,storageclasses,apiservices", "-A", "-l", managedByWetdock, "-o", "name")
		}
		if succeeded(addons(), "metrics") == nil {
			t.Error("metrics-server is there, though it is turned off")
		}
		c.patchSpec(t, "{addons: {dns: {enabled: false}, storage: {enabled: false}}}")
		eventually(t, func() error { return succeeded(addons(), `^(service/kubernetes\n)?$`) })
		c.awaitReady(t, "tuned")
	})
	t.Run("keeps its data through down and up", func(t *testing.T) {
		must(t, c.exec("shell", "echo kept >/data/note").Err)
		processes := h.processes(t)
		h.Wetdock.Run(t, "down")
		awaitGone(t, processes...)
		h.Wetdock.Run(t, "up", "tuned")
		eventually(t, func() error { return succeeded(c.exec("shell", "cat /data/note"), "kept") })
		assertWorks(t)
	})
	t.Run("leaves the host as it was", func(t *testing.T) {
		processes, ids := h.processes(t), []string{h.status(t, "tuned").Status.ID, c.machine(t, "tuned-1").Spec.ID}
		if cgroupsNamed(ids...) == nil {
			t.Errorf("no cgroup carries one of the ids %v", ids)
		}
		h.Wetdock.Run(t, "down", "--purge", "--yes")
		awaitGone(t, processes...)
		assertEqual(t, "the host", h.state(t), before)
		assertEqual(t, "the home", entries(t, string(h.Home)), nil)
		assertEqual(t, "cgroups", cgroupsNamed(ids...), nil)
		assertEqual(t, "contexts", h.Kubectl.Run(t, "config", "get-contexts", "-o", "name"), "")
		assertEqual(t, "calls to the host's containerd", callsToContainerd.Load(), 0)
		_, err := os.Stat(filepath.Join(sharedDir, "from-host"))
		must(t, err)
		conn, err := net.Dial("unix", socket.Addr().String())
		must(t, err)
		conn.Close()
	})
}

func checkTunedCluster(t *testing.T, c *cluster, sharedDir string) {
	assertMatches(t, c.field(t, "pod/web", ".status.podIP"), `^10\.50\.`)
	assertMatches(t, c.field(t, "service/web", ".spec.clusterIP"), `^10\.51\.`)

	for _, metrics := range []string{"/metrics", "/api/v1/nodes/tuned-1/proxy/metrics"} {
		assertMatches(t, c.kubectl.Run(t, "get", "--raw", metrics), `kubernetes_feature_enabled\{name="ContainerStopSignals".*\} 1`)
	}
	assertFails(t, c.kubectl.Try("expose", "pod/web", "--name=outer", "--port=80", "--external-ip=192.0.2.7"), "(?i)external ?IPs")
	assertEqual(t, "default tolerations", c.field(t, "pod/web", ".spec.tolerations"), "")

	node := rig.Get[corev1.Node](t, c.kubectl, "get", "node/tuned-1")
	assertMatches(t, fmt.Sprint(node.Labels), "example.test/tier:gold", "node-role.kubernetes.io/worker:")
	assertEqual(t, "taints", node.Spec.Taints,
		[]corev1.Taint{{Key: "example.test/busy", Value: "yes", Effect: corev1.TaintEffectPreferNoSchedule}})
	for name, limit := range map[corev1.ResourceName]resource.Quantity{"cpu": resource.MustParse("1500m"),
		"memory": resource.MustParse("2Gi")} {
		if got := node.Status.Allocatable[name]; got.Cmp(limit) > 0 || got.MilliValue() < limit.MilliValue()/2 {
			t.Errorf("the node offers %s of %s, want about %s", &got, name, &limit)
		}
	}

	must(t, succeeded(c.exec("shell", "echo from the pod >/open/from-pod; cat /locked/from-host"), "from the host"))
	assertEqual(t, "the shared directory", entries(t, sharedDir), []string{"from-host", "from-pod"})
	assertFails(t, c.exec("shell", "touch /locked/more"), "Read-only")

	c.fetch(t, "shell", "http://alias.test", "The internet sees")
	must(t, succeeded(c.exec("shell", "nslookup -type=a db.corp.test."), `192\.0\.2\.99`))
}
