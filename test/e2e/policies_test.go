//go:build e2e && linux

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/network/podnet"
	"github.com/wetdock/wetdock/test/rig"
)

func (c *cluster) applyPolicy(t testing.TB, name, spec string, args ...any) {
	t.Helper()
	c.apply(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s}, spec: {%s}}", name, fmt.Sprintf(spec, args...))
}

// inPod returns a client in a pod's network namespace. It finds the pod's process by its HOSTNAME variable.
func inPod(t testing.TB, machine int, pod string) echoClient {
	t.Helper()
	for _, pid := range rig.ProcessTree(machine) {
		if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); slices.Contains(strings.Split(string(env), "\x00"), "HOSTNAME="+pod) {
			return echoClient{Host: rig.NetworkOf(t, pid)}
		}
	}
	t.Fatalf("pod %s has no process", pod)
	return echoClient{}
}

func (c *cluster) echoAt(t testing.TB, pod string) string {
	t.Helper()
	return c.field(t, "pod/"+pod, ".status.podIP") + ":7000"
}

func (c echoClient) awaitClosed(t testing.TB, addrs ...string) {
	t.Helper()
	for _, addr := range addrs {
		eventually(t, func() error { return c.checkClosed(addr) })
	}
}

func TestNetworkPolicies(t *testing.T) {
	c := dev(t)
	c.loadEcho(t)
	server := echoPod("server", "dev-1")
	server.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "echo", ContainerPort: 7000},
		{Name: "datagrams", ContainerPort: 7000, Protocol: "UDP"}}
	c.startPods(t, server, pod("friend", "dev-2", echoImage), pod("stranger", "dev-1", echoImage))
	one, two := c.machineSandbox(t, "dev-1").PID, c.machineSandbox(t, "dev-2").PID
	node, table := rig.NetworkOf(t, one), podnet.PolicyTable(c.machine(t, "dev-1").Spec.ID)
	allowedPod, deniedPod, fromInternet := inPod(t, two, "friend"), inPod(t, one, "stranger"), echoClient{Host: c.internet}
	c.createPool(t, "public", "203.0.113.16/29", "--default")
	balancer := c.createBalancer(t, "server", "", localPolicy)
	direct, service := c.echoAt(t, "server"), c.field(t, "service/server", ".spec.clusterIP")+":7"
	fromInternet.awaitReachable(t, balancer)
	earlier, _ := deniedPod.openConn(t, "tcp", service)

	const ingress = "podSelector: {matchLabels: {role: echo}}, ingress: [{from: [%s], ports: [{port: echo}, {port: datagrams, protocol: UDP}]}]"
	c.applyPolicy(t, "server", ingress, "{podSelector: {matchLabels: {app: friend}}}")
	t.Run("ingress", func(t *testing.T) {
		deniedPod.awaitClosed(t, direct, service)
		fromInternet.awaitClosed(t, balancer)
		for _, allowed := range []echoClient{allowedPod, inPod(t, one, "server"), {Host: node}} {
			allowed.awaitReachable(t, direct)
			allowed.awaitReachable(t, service)
		}
		_, err := earlier.request("still open", replyTimeout)
		must(t, err)
	})
	t.Run("a load balancer's client is judged by its address", func(t *testing.T) {
		c.applyPolicy(t, "world", ingress, "{ipBlock: {cidr: 203.0.113.0/24}}")
		fromInternet.awaitReachable(t, balancer)
		c.applyPolicy(t, "world", ingress, "{ipBlock: {cidr: 203.0.113.0/24, except: ["+internetAddress+"/32]}}")
		fromInternet.awaitClosed(t, balancer)
	})
	t.Run("labels are followed", func(t *testing.T) {
		c.kubectl.Run(t, "label", "pod/stranger", "--overwrite", "app=friend")
		deniedPod.awaitReachable(t, direct)
		c.kubectl.Run(t, "label", "pod/stranger", "--overwrite", "app=stranger")
		deniedPod.awaitClosed(t, direct)
	})
	t.Run("a new pod is never open, and its probes and the tunnel reach it", func(t *testing.T) {
		c.applyPolicy(t, "closed", "podSelector: {matchLabels: {app: closed}}, policyTypes: [Ingress, Egress]")
		// The pod first tries to reach the internet, the API server and another pod.
		try := fmt.Sprintf("for to in '%s 80' $KUBERNETES_SERVICE_HOST' 443' '%s'; do nc -w 1 $to -e true 2>/dev/null && echo reached & done; wait; echo tried; exec httpd -f -p 8080 -h /",
			webAddress, strings.Replace(c.echoAt(t, "friend"), ":", " ", 1))
		probed := func(p *corev1.Pod) {
			p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{PeriodSeconds: 1}
			p.Spec.Containers[0].ReadinessProbe.TCPSocket = &corev1.TCPSocketAction{}
			p.Spec.Containers[0].ReadinessProbe.TCPSocket.Port.IntVal = 8080
		}
		c.startPods(t, pod("closed", "dev-1", busyboxImage, running(try), probed),
			pod("open", "dev-1", busyboxImage, running(strings.Replace(try, "-w 1", "-w 9", 1)), probed))
		assertEqual(t, "what the selected pod did", c.kubectl.Run(t, "logs", "closed"), "tried")
		assertEqual(t, "what another pod did", c.kubectl.Run(t, "logs", "open"), "reached\nreached\nreached\ntried")
		must(t, succeeded(c.kubectl.Try("get", "--raw", "/api/v1/namespaces/"+c.namespace+"/pods/closed:8080/proxy/mark"), "busybox"))
		assertMemoryAtMost(t, "the agent", agents(one)[0], 30)
	})
	t.Run("rules hold without the control plane, and come back when deleted", func(t *testing.T) {
		api := c.pidOf(t, "kube-apiserver")
		must(t, syscall.Kill(api, syscall.SIGSTOP))
		defer func() { must(t, syscall.Kill(api, syscall.SIGCONT)) }()
		node.Run("nft delete table inet %s", table)
		must(t, deniedPod.checkClosed(direct))
		allowedPod.awaitReachable(t, direct)

		old := agents(one)[0]
		must(t, syscall.Kill(old, syscall.SIGKILL))
		// The kubelet is the last thing that an agent starts.
		eventually(t, func() error {
			if err := deniedPod.checkClosed(direct); err != nil {
				t.Fatal(err)
			}
			if now := agents(one); len(now) == 0 || now[0] == old || len(rig.ProcessTree(now[0])) < 4 {
				return fmt.Errorf("the agents are %v", now)
			}
			return nil
		})
		must(t, deniedPod.checkClosed(direct))
		allowedPod.awaitReachable(t, direct)
	})
	t.Run("without policies there is no table", func(t *testing.T) {
		c.kubectl.Run(t, "delete", "networkpolicies", "--all")
		deniedPod.awaitReachable(t, direct)
		awaitNoTable(t, node, table)
	})
	c.awaitReady(t, "dev")
}

func awaitNoTable(t *testing.T, node *nstest.Host, table string) {
	t.Helper()
	eventually(t, func() error {
		if strings.Contains(node.Run("nft list tables"), table) {
			return fmt.Errorf("the table %s is still there", table)
		}
		return nil
	})
}

// testNetworkPolicy leaves a policy in force, for the subtests of TestJoinedMachines that change paths and remove machines.
func (f *fleet) testNetworkPolicy(t *testing.T) {
	f.loadEcho(t)
	f.startPods(t, pod("guarded", "ann", echoImage))
	f.applyPolicy(t, "guarded",
		"podSelector: {matchLabels: {app: guarded}}, ingress: [{from: [{podSelector: {matchLabels: {friend: 'yes'}}}]}]")
	f.assertPolicyApplies(t, "bob", f.bob.pid)
	f.assertPolicyApplies(t, "cat", f.cat.pid)
	f.assertPolicyApplies(t, localNode, f.machineSandbox(t, localNode).PID)
}

// assertPolicyApplies checks the policy for the pod of one node, over whatever path leads from there to ann.
func (f *fleet) assertPolicyApplies(t *testing.T, node string, machine int) {
	t.Helper()
	client, guarded := inPod(t, machine, node), f.echoAt(t, "guarded")
	f.kubectl.Run(t, "label", "pod/"+node, "friend=yes")
	client.awaitReachable(t, guarded)
	f.kubectl.Run(t, "label", "pod/"+node, "friend-")
	client.awaitClosed(t, guarded)
}
