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

func (c *cluster) policy(t testing.TB, name, spec string, args ...any) {
	t.Helper()
	c.apply(t, "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s}, spec: {%s}}", name, fmt.Sprintf(spec, args...))
}

// inPod returns a client in a pod's network namespace. The pod's process is found by the name that it has for its host.
func inPod(t testing.TB, machine int, pod string) caller {
	t.Helper()
	for _, pid := range rig.Family(machine) {
		if env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)); slices.Contains(strings.Split(string(env), "\x00"), "HOSTNAME="+pod) {
			return caller{Host: rig.NetworkOf(t, pid)}
		}
	}
	t.Fatalf("pod %s has no process", pod)
	return caller{}
}

func (c *cluster) echoAt(t testing.TB, pod string) string {
	t.Helper()
	return c.field(t, "pod/"+pod, ".status.podIP") + ":7000"
}

func (c caller) becomesShut(t testing.TB, addrs ...string) {
	t.Helper()
	for _, addr := range addrs {
		eventually(t, func() error { return c.shut(addr) })
	}
}

func TestNetworkPolicies(t *testing.T) {
	c := dev(t)
	c.loadEcho(t)
	server := echoPod("server", "dev-1")
	server.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "echo", ContainerPort: 7000}, {Name: "datagrams", ContainerPort: 7000, Protocol: "UDP"}}
	c.start(t, server, pod("friend", "dev-2", echoImage), pod("stranger", "dev-1", echoImage))
	one, two := c.machineSandbox(t, "dev-1").PID, c.machineSandbox(t, "dev-2").PID
	node, table := rig.NetworkOf(t, one), podnet.PolicyTable(c.machine(t, "dev-1").Spec.ID)
	friend, stranger, world := inPod(t, two, "friend"), inPod(t, one, "stranger"), caller{Host: c.internet}
	c.pool(t, "public", "203.0.113.16/29", "--default")
	balancer := c.balance(t, "server", "", localPolicy)
	direct, service := c.echoAt(t, "server"), c.field(t, "service/server", ".spec.clusterIP")+":7"
	world.reaches(t, balancer)
	earlier, _ := stranger.hold(t, "tcp", service)

	const ingress = "podSelector: {matchLabels: {role: echo}}, ingress: [{from: [%s], ports: [{port: echo}, {port: datagrams, protocol: UDP}]}]"
	c.policy(t, "server", ingress, "{podSelector: {matchLabels: {app: friend}}}")
	t.Run("ingress", func(t *testing.T) {
		stranger.becomesShut(t, direct, service)
		world.becomesShut(t, balancer)
		for _, allowed := range []caller{friend, inPod(t, one, "server"), {Host: node}} {
			allowed.reaches(t, direct)
			allowed.reaches(t, service)
		}
		_, err := earlier.say("still open", answerLimit)
		must(t, err)
	})
	t.Run("a load balancer's client is judged by its address", func(t *testing.T) {
		c.policy(t, "world", ingress, "{ipBlock: {cidr: 203.0.113.0/24}}")
		world.reaches(t, balancer)
		c.policy(t, "world", ingress, "{ipBlock: {cidr: 203.0.113.0/24, except: ["+internetAddress+"/32]}}")
		world.becomesShut(t, balancer)
	})
	t.Run("labels are followed", func(t *testing.T) {
		c.kubectl.Run(t, "label", "pod/stranger", "--overwrite", "app=friend")
		stranger.reaches(t, direct)
		c.kubectl.Run(t, "label", "pod/stranger", "--overwrite", "app=stranger")
		stranger.becomesShut(t, direct)
	})
	t.Run("a new pod is never open, and its probes and the tunnel reach it", func(t *testing.T) {
		c.policy(t, "closed", "podSelector: {matchLabels: {app: closed}}, policyTypes: [Ingress, Egress]")
		// Its first act is to try the internet, the API server and a pod.
		try := fmt.Sprintf("for to in '%s 80' $KUBERNETES_SERVICE_HOST' 443' '%s'; do nc -w 1 $to -e true 2>/dev/null && echo reached & done; wait; echo tried; exec httpd -f -p 8080 -h /",
			webAddress, strings.Replace(c.echoAt(t, "friend"), ":", " ", 1))
		probed := func(p *corev1.Pod) {
			p.Spec.Containers[0].ReadinessProbe = &corev1.Probe{PeriodSeconds: 1}
			p.Spec.Containers[0].ReadinessProbe.TCPSocket = &corev1.TCPSocketAction{}
			p.Spec.Containers[0].ReadinessProbe.TCPSocket.Port.IntVal = 8080
		}
		c.start(t, pod("closed", "dev-1", busyboxImage, running(try), probed), pod("open", "dev-1", busyboxImage, running(strings.Replace(try, "-w 1", "-w 9", 1)), probed))
		same(t, "what the selected pod did", c.kubectl.Run(t, "logs", "closed"), "tried")
		same(t, "what another pod did", c.kubectl.Run(t, "logs", "open"), "reached\nreached\nreached\ntried")
		must(t, printed(c.kubectl.Try("get", "--raw", "/api/v1/namespaces/"+c.namespace+"/pods/closed:8080/proxy/mark"), "busybox"))
		usesAtMost(t, "the agent", agents(one)[0], 30)
	})
	t.Run("rules hold without the control plane, and come back when deleted", func(t *testing.T) {
		api := c.pidOf(t, "kube-apiserver")
		must(t, syscall.Kill(api, syscall.SIGSTOP))
		defer func() { must(t, syscall.Kill(api, syscall.SIGCONT)) }()
		node.Run("nft delete table inet %s", table)
		must(t, stranger.shut(direct))
		friend.reaches(t, direct)

		old := agents(one)[0]
		must(t, syscall.Kill(old, syscall.SIGKILL))
		// The kubelet is the last thing that an agent starts.
		eventually(t, func() error {
			if err := stranger.shut(direct); err != nil {
				t.Fatal(err)
			}
			if now := agents(one); len(now) == 0 || now[0] == old || len(rig.Family(now[0])) < 4 {
				return fmt.Errorf("the agents are %v", now)
			}
			return nil
		})
		must(t, stranger.shut(direct))
		friend.reaches(t, direct)
	})
	t.Run("without policies there is no table", func(t *testing.T) {
		c.kubectl.Run(t, "delete", "networkpolicies", "--all")
		stranger.reaches(t, direct)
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

// isolates leaves a policy in force, for the parts of TestJoinedMachines that change paths and remove machines.
func (f *fleet) isolates(t *testing.T) {
	f.loadEcho(t)
	f.start(t, pod("guarded", "ann", echoImage))
	f.policy(t, "guarded", "podSelector: {matchLabels: {app: guarded}}, ingress: [{from: [{podSelector: {matchLabels: {friend: 'yes'}}}]}]")
	f.isolatesFrom(t, "bob", f.bob.pid)
	f.isolatesFrom(t, "cat", f.cat.pid)
	f.isolatesFrom(t, local, f.machineSandbox(t, local).PID)
}

// isolatesFrom checks the policy for the pod of one node, over whatever path leads from there to ann.
func (f *fleet) isolatesFrom(t *testing.T, node string, machine int) {
	t.Helper()
	client, guarded := inPod(t, machine, node), f.echoAt(t, "guarded")
	f.kubectl.Run(t, "label", "pod/"+node, "friend=yes")
	client.reaches(t, guarded)
	f.kubectl.Run(t, "label", "pod/"+node, "friend-")
	client.becomesShut(t, guarded)
}
