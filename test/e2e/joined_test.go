//go:build e2e && linux

package e2e

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// fleet is the cluster "far": one local machine and three joined ones, each with a pod that is named after it. Ann and
// bob share an office. Cat is in another office, with the same address as ann, a small MTU that no ICMP message
// reports, and a proxy as its only way out.
type fleet struct {
	*cluster
	first, second office
	ann, bob, cat *computer
	pristine      map[*computer][]string
	proxied       *atomic.Int64
}

const localNode = "far-1"

var fleetNodes = []string{localNode, "ann", "bob", "cat"}

func newFleet(t *testing.T) *fleet {
	h := sharedHost(t)
	f := &fleet{first: h.newOffice(t, 1), second: h.newOffice(t, 2), pristine: map[*computer][]string{}}
	f.second.router.Run("ip link set wan mtu 1280")
	h.internet.Run("ip link set office2 mtu 1280")
	f.second.addChain(t, "type filter hook forward priority filter; iifname lan ip daddr != "+webAddress+" reject")
	f.second.addChain(t, "type filter hook output priority filter; icmp code frag-needed drop")
	f.proxied = serveProxy(t, h.internet, webAddress+":3128", map[string]string{frontDoor: frontDoor})
	f.ann = f.first.newComputer(t, "ann", "192.168.1.10")
	f.bob = f.first.newComputer(t, "bob", "192.168.1.11")
	f.cat = f.second.newComputer(t, "cat", "192.168.1.10")
	for _, m := range []*computer{f.ann, f.bob, f.cat} {
		f.pristine[m] = m.state(t)
	}

	h.deleteAfter(t, "far")
	h.Management(t).WithInput(clusterFile("far", "{nodes: 1, addons: {metricsServer: {enabled: false}}}")).Run(t, "apply", "-f", "-")
	h.awaitReady(t, "far")
	h.loadBusybox(t, "far")
	f.cluster = h.newNamespace(t, "far")

	token := h.Wetdock.Run(t, "node", "token", "far")
	f.ann.launch(t, "umask 077; exec "+computerWetdock+" node join "+token+" --foreground")
	f.bob.launch(t, "exec sh "+f.bob.writeFile(t, "join.sh", cloudInitScript(t, h))+" --foreground")
	f.cat.launch(t, "exec "+computerWetdock+" node join - --name cat --foreground <"+f.cat.writeFile(t, "token", "  "+token+" \r\n"),
		"HTTPS_PROXY=http://"+webAddress+":3128")
	eventually(t, func() error { return f.kubectl.Try("get", "nodes", "ann", "bob", "cat").Err })
	f.management.Run(t, "wait", "machines", "-l", v1.ClusterLabel+"=far", "--for=condition=Ready", "--timeout=150s")

	const server = "head -c 1000000 /dev/urandom >/tmp/large; exec httpd -f -p 8080 -h /tmp"
	f.startPods(t, pod(localNode, localNode, busyboxImage, running(server)), pod("ann", "ann", busyboxImage, running(server)),
		pod("bob", "bob", busyboxImage, running(server)), pod("cat", "cat", busyboxImage, running(server)))
	return f
}

func cloudInitScript(t *testing.T, h *host) string {
	t.Helper()
	text := h.Wetdock.Run(t, "node", "token", "far", "--cloud-init")
	var data struct {
		Files []struct{ Content string } `json:"write_files"`
	}
	must(t, yaml.Unmarshal([]byte(text), &data))
	if !strings.HasPrefix(text, "#cloud-config\n") || len(data.Files) != 1 {
		t.Fatalf("want user data that writes one script, got %d files", len(data.Files))
	}
	return data.Files[0].Content
}

// awaitPaths waits until both ends of each pair, written "ann bob", report the path.
func (f *fleet) awaitPaths(t *testing.T, path string, pairs ...string) {
	t.Helper()
	eventually(t, func() error {
		paths := map[string]map[string]string{}
		for _, m := range rig.Get[v1.MachineList](t, f.Wetdock, "node", "list", f.name).Items {
			paths[m.Spec.NodeName] = m.Status.Agent.Paths
		}
		for _, pair := range pairs {
			if a, b, _ := strings.Cut(pair, " "); paths[a][b] != path || paths[b][a] != path {
				return fmt.Errorf("want %s between %s and %s in %v", path, a, b, paths)
			}
		}
		return nil
	})
}

// awaitPodTraffic waits until the pod on each node can fetch a megabyte intact from all of them, and resolve a Service's name.
func (f *fleet) awaitPodTraffic(t *testing.T, nodes ...string) {
	t.Helper()
	var script strings.Builder
	for _, node := range nodes {
		var sum string
		eventually(t, func() error {
			r := f.exec(node, "md5sum </tmp/large")
			sum = strings.TrimSpace(r.Stdout)
			return r.Err
		})
		fmt.Fprintf(&script, "echo fetching from %s; test \"$(timeout 15 wget -qO- http://%s:8080/large | md5sum)\" = %q\n",
			node, f.field(t, "pod/"+node, ".status.podIP"), sum)
	}
	for _, node := range nodes {
		eventually(t, func() error {
			return succeeded(f.exec(node, "%snslookup -type=a kubernetes.default.svc.cluster.local.", &script), `Name:\s+kubernetes`)
		})
	}
}

func TestJoinedMachines(t *testing.T) {
	f := newFleet(t)
	t.Run("traffic between hosts is encrypted", f.testTrafficStaysInTunnel)
	t.Run("pods reach each other and DNS", func(t *testing.T) {
		f.Wetdock.Run(t, "cluster", "encrypt", "far", "--off", "--yes")
		f.awaitPaths(t, "route", "ann bob")
		f.awaitPaths(t, "relay", "ann cat", "bob cat", "ann far-1", "cat far-1")
		f.awaitPodTraffic(t, fleetNodes...)
		assertMatches(t, f.Wetdock.Run(t, "node", "list", "far"), `(?m)^ann .*route`, `(?m)^cat .*relay`)
		if f.proxied.Load() == 0 {
			t.Error("cat did not use its proxy")
		}
	})
	t.Run("the tunnel reaches behind NAT", func(t *testing.T) {
		for _, node := range fleetNodes {
			must(t, succeeded(f.kubectl.Try("get", "--raw", "/api/v1/nodes/"+node+"/proxy/healthz"), "ok"))
			must(t, f.kubectl.Try("get", "--raw", "/api/v1/namespaces/"+f.namespace+"/pods/"+node+":8080/proxy/large").Err)
			assertMatches(t, f.Wetdock.Run(t, "cluster", "metrics", "far", node), `# TYPE wetdock_`)
		}
	})
	t.Run("cAdvisor names containers", func(t *testing.T) { f.awaitCAdvisor(t, "ann", "ann") })
	t.Run("the usual host paths", func(t *testing.T) { f.testHostPaths(t, "bob") })
	t.Run("a user namespace, and seccomp", func(t *testing.T) { f.testPodConfinement(t, "ann") })
	t.Run("a strict umask does not reach containerd", func(t *testing.T) {
		assertEqual(t, "the agent's umask", rig.ProcessStatus(agents(f.ann.pid)[0], "Umask"), "0022")
	})
	t.Run("another cluster is out of reach", func(t *testing.T) {
		own, other := f.nodeAddress(t, localNode)+":10250", f.newNamespace(t, "dev").nodeAddress(t, "dev-1")+":10250"
		assertEqual(t, "the kubelets within reach", f.reachable(t, "ann", own, other), []string{own})
	})
	t.Run("machines behind NAT are backends", f.testBackends)
	t.Run("a NetworkPolicy holds on the route and the relay", f.testNetworkPolicy)
	t.Run("a second join is refused", func(t *testing.T) {
		assertFails(t, f.ann.wetdock.Try("node", "join", f.Wetdock.Run(t, "node", "token", "far"), "--name", "again", "--foreground"),
			"already")
	})
	t.Run("a stopped agent resumes", f.testAgentResumes)
	t.Run("a changed address, and VXLAN over a small MTU", f.testAddressChange)
	t.Run("relayOnly", f.testRelayOnly)
	t.Run("a partition", f.testPartition)
	t.Run("all follow the service's version", f.testSelfUpdate)
	t.Run("remove", f.testRemove)
	t.Run("leave", f.testLeave)
}

// This is the smallest test that needs every cgroup controller, and so is light enough for the virtual machine.
func TestJoinedMachineLimitsItsPods(t *testing.T) {
	h := newHost(t, nstest.NewHost(t))
	h.Wetdock.With(upShared...).WithInput(clusterFile("dev", "{"+noMetricsServer+"}")).Run(t, "-f", "-", "--timeout", rig.Timeout.String())
	c, ann := h.newNamespace(t, "dev"), h.newOffice(t, 1).newComputer(t, "ann", "192.168.1.10")
	h.loadBusybox(t, "dev")
	ann.join(t, h.Wetdock.Run(t, "node", "token", "dev"))
	eventually(t, func() error { return c.kubectl.Try("wait", "node/ann", "--for=condition=Ready").Err })
	c.startPods(t, pod("limited", "ann", busyboxImage, func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("500m")}
	}))
	must(t, succeeded(c.exec("limited", "cd /sys/fs/cgroup; cat cpu.max 2>/dev/null || cat cpu*/cpu.cfs_quota_us"), "^50000"))
	ann.wetdock.Run(t, "node", "leave", "--yes")
}
