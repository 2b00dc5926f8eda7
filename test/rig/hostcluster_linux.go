package rig

import (
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
)

const (
	// HostClusterName is the host cluster's name in the service that runs it.
	HostClusterName = "host"
	// FrontDoorAddress is the host cluster's only load balancer address. It is on the link to the internet.
	FrontDoorAddress = "203.0.113.10"
	// LANAddress is the LAN namespace's address. LANPool is a free range in the LAN, for an installation's load balancers.
	LANAddress = "192.168.50.1"
	LANPool    = "192.168.50.200-192.168.50.250"

	// The outer service leaves the default network to the installation.
	outerNetwork = "10.192.0.0/16"
	outerAddress = "203.0.113.1"
)

// HostNodes are the host cluster's nodes. Each has the link lan0.
var HostNodes = []string{"host-1", "host-2", "host-3"}

// HostCluster is a wetdock cluster with three local nodes, for a service to be installed on.
//
//	Outer's host --- Internet --- LAN
//	      '-- host-1, -2 and -3 ---'
type HostCluster struct {
	// Outer is the service that runs the host cluster, in the namespace Net.
	Outer *Service
	// The operator and the load balancers' clients are in LAN.
	Net, Internet, LAN *nstest.Host
	// Kubeconfig is the path of the admin's kubeconfig, which Kubectl uses.
	Kubeconfig string
	Kubectl    Tool
}

// NewHostCluster runs a host cluster in new namespaces until the test ends.
func NewHostCluster(t testing.TB) *HostCluster {
	t.Helper()
	c := &HostCluster{Net: nstest.NewHost(t), Internet: nstest.NewHost(t), LAN: nstest.NewHost(t)}
	c.Net.Connect("wan", outerAddress+"/24", c.Internet, "hosting", "203.0.113.254/24")
	c.Net.Run("ip route add default via 203.0.113.254")
	c.LAN.Connect("wan", "198.51.100.254/30", c.Internet, "site", "198.51.100.253/30")
	c.LAN.Run("ip route add default via 198.51.100.253; ip link add lan type bridge; ip address add %s/24 dev lan; ip link set lan up",
		LANAddress)
	c.Internet.Run("echo 1 >/proc/sys/net/ipv4/ip_forward")

	c.Outer = New(t, "nsenter", "--net="+c.Net.Path())
	c.Outer.Wetdock.WithInput(fmt.Sprintf("apiVersion: wetdock.io/v1\nkind: Cluster\nmetadata: {name: %s}\nspec: {nodes: %d, addons: {metricsServer: {enabled: false}}}", HostClusterName, len(HostNodes))).
		Run(t, "up", "-f", "-", "--listen", "0.0.0.0:7443", "--advertise", outerAddress+":7443", "--network", outerNetwork)
	c.Outer.Wetdock.Run(t, "pool", "create", "doors", "--range", FrontDoorAddress, "--default")
	c.Kubeconfig = c.Outer.WriteFile(t, c.Outer.Wetdock.Run(t, "cluster", "kubeconfig", HostClusterName))
	c.Kubectl = c.Outer.Kubectl.WithEnv("KUBECONFIG=" + c.Kubeconfig)
	for _, node := range HostNodes {
		c.connectToLAN(t, node)
	}
	return c
}

// NodeLANAddress is a node's address on lan0.
func NodeLANAddress(node string) string {
	return fmt.Sprint("192.168.50.", 11+slices.Index(HostNodes, node))
}

func (c *HostCluster) connectToLAN(t testing.TB, node string) {
	t.Helper()
	lan := NetworkOf(t, c.LAN.PID)
	lan.Connect(node, "", NetworkOf(t, c.NodePID(t, node)), "lan0", NodeLANAddress(node)+"/24")
	lan.Run("ip link set %s master lan", node)
}

// NetworkOf is the network namespace of a process.
func NetworkOf(t testing.TB, pid int) *nstest.Host {
	h := nstest.Self(t)
	h.PID = pid
	return h
}

// Node is a node's sandbox.
func (c *HostCluster) Node(t testing.TB, node string) sandbox.Sandbox {
	t.Helper()
	for _, m := range Get[v1.MachineList](t, c.Outer.Wetdock, "node", "list", HostClusterName).Items {
		if m.Spec.NodeName == node {
			return sandbox.Sandbox{Dir: filepath.Join(c.Outer.Home.Machines(), m.Spec.ID)}
		}
	}
	t.Fatalf("the host cluster has no node %q", node)
	return sandbox.Sandbox{}
}

// NodePID returns the PID of a node's init process.
func (c *HostCluster) NodePID(t testing.TB, node string) int {
	t.Helper()
	state, err := c.Node(t, node).State()
	if err != nil || !state.Running {
		t.Fatalf("the node %s does not run: %v", node, err)
	}
	return state.PID
}

// FailNode makes a node stop responding: no peer is notified, and no connection is reset. The node's init keeps
// running, so the outer service sees nothing to repair. The returned function restarts the node as after a crash.
func (c *HostCluster) FailNode(t testing.TB, node string) (reboot func()) {
	t.Helper()
	box, init := c.Node(t, node), c.NodePID(t, node)
	NetworkOf(t, init).Run(`ip link set lan0 down; nft -f - <<END
table inet failed {
	chain in { type filter hook prerouting priority -500; policy drop; }
	chain out { type filter hook postrouting priority -500; policy drop; }
}
END`)
	// A process may have forked since it was listed.
	for frozen := []int{init}; ; {
		awake := slices.DeleteFunc(ProcessTree(init), func(pid int) bool { return slices.Contains(frozen, pid) })
		if len(awake) == 0 {
			break
		}
		for _, pid := range awake {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // The process may have exited.
		}
		frozen = append(frozen, awake...)
	}
	return func() {
		t.Helper()
		NetworkOf(t, c.LAN.PID).Run("ip link del %s", node)
		must(t, syscall.Kill(init, syscall.SIGKILL))
		nstest.Eventually(t, Timeout, func() error {
			if state, err := box.State(); err != nil || !state.Running || state.PID == init {
				return fmt.Errorf("the node %s has not started again: %w", node, err)
			}
			return nil
		})
		c.connectToLAN(t, node)
	}
}

// LoadArchive loads an image archive on every node.
func (c *HostCluster) LoadArchive(t testing.TB, archive string) {
	t.Helper()
	c.Outer.Wetdock.Run(t, "image", "load", HostClusterName, archive)
}

// LoadImages loads the images from make images on every node.
func (c *HostCluster) LoadImages(t testing.TB) {
	t.Helper()
	c.LoadArchive(t, Built(t, "dist/images/wetdock-edge.tar"))
	c.LoadArchive(t, Built(t, "dist/images/wetdock.tar"))
}
