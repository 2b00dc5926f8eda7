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
	// HostClusterName is what its own service calls the host cluster.
	HostClusterName = "host"
	// DoorAddress is the one address that the host cluster has for a load balancer. It is on the internet's link.
	DoorAddress = "203.0.113.10"
	// LANAddress is the LAN's own, and LANPool is free on it for an installation's load balancers.
	LANAddress = "192.168.50.1"
	LANPool    = "192.168.50.200-192.168.50.250"

	// The network is not the default one, which is left to the installation.
	outerNetwork = "10.192.0.0/16"
	outerAddress = "203.0.113.1"
)

// HostNodes are the host cluster's. Each has the link lan0.
var HostNodes = []string{"host-1", "host-2", "host-3"}

// HostCluster is a wetdock cluster with three local nodes, for a service to be installed on.
//
//	Outer's host --- Internet --- LAN
//	      '-- host-1, -2 and -3 ---'
type HostCluster struct {
	// Outer is the service that runs it, in the namespace Net.
	Outer *Service
	// The operator and the load balancers' clients are in LAN.
	Net, Internet, LAN *nstest.Host
	// Kubeconfig is its admin's file, and Kubectl uses that.
	Kubeconfig string
	Kubectl    Tool
}

// NewHostCluster starts one in namespaces of its own, until the test ends.
func NewHostCluster(t testing.TB) *HostCluster {
	t.Helper()
	c := &HostCluster{Net: nstest.NewHost(t), Internet: nstest.NewHost(t), LAN: nstest.NewHost(t)}
	c.Net.Connect("wan", outerAddress+"/24", c.Internet, "hosting", "203.0.113.254/24")
	c.Net.Run("ip route add default via 203.0.113.254")
	c.LAN.Connect("wan", "198.51.100.254/30", c.Internet, "site", "198.51.100.253/30")
	c.LAN.Run("ip route add default via 198.51.100.253; ip link add lan type bridge; ip address add %s/24 dev lan; ip link set lan up", LANAddress)
	c.Internet.Run("echo 1 >/proc/sys/net/ipv4/ip_forward")

	c.Outer = New(t, "nsenter", "--net="+c.Net.Path())
	c.Outer.Wetdock.WithInput(fmt.Sprintf("apiVersion: wetdock.io/v1\nkind: Cluster\nmetadata: {name: %s}\nspec: {nodes: %d, addons: {metricsServer: {enabled: false}}}", HostClusterName, len(HostNodes))).
		Run(t, "up", "-f", "-", "--listen", "0.0.0.0:7443", "--advertise", outerAddress+":7443", "--network", outerNetwork)
	c.Outer.Wetdock.Run(t, "pool", "create", "doors", "--range", DoorAddress, "--default")
	c.Kubeconfig = c.Outer.WriteFile(t, c.Outer.Wetdock.Run(t, "cluster", "kubeconfig", HostClusterName))
	c.Kubectl = c.Outer.Kubectl.WithEnv("KUBECONFIG=" + c.Kubeconfig)
	for _, node := range HostNodes {
		c.plug(t, node)
	}
	return c
}

// NodeLANAddress is a node's address on lan0.
func NodeLANAddress(node string) string {
	return fmt.Sprint("192.168.50.", 11+slices.Index(HostNodes, node))
}

func (c *HostCluster) plug(t testing.TB, node string) {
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

// NodePID is a node's init.
func (c *HostCluster) NodePID(t testing.TB, node string) int {
	t.Helper()
	state, err := c.Node(t, node).State()
	if err != nil || !state.Running {
		t.Fatalf("the node %s does not run: %v", node, err)
	}
	return state.PID
}

// Fail has a node fall silent: no peer is told, and no connection is reset. Its init stays, so the outer service
// sees nothing to repair. The returned function starts the node again as after a crash.
func (c *HostCluster) Fail(t testing.TB, node string) (reboot func()) {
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
		awake := slices.DeleteFunc(Family(init), func(pid int) bool { return slices.Contains(frozen, pid) })
		if len(awake) == 0 {
			break
		}
		for _, pid := range awake {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // It may have ended.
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
		c.plug(t, node)
	}
}

// Load puts an image archive on every node.
func (c *HostCluster) Load(t testing.TB, archive string) {
	t.Helper()
	c.Outer.Wetdock.Run(t, "image", "load", HostClusterName, archive)
}

// LoadImages does so with those that make images has built.
func (c *HostCluster) LoadImages(t testing.TB) {
	t.Helper()
	c.Load(t, Built(t, "dist/images/wetdock-edge.tar"))
	c.Load(t, Built(t, "dist/images/wetdock.tar"))
}
