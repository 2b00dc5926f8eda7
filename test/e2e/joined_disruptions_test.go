//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// These subtests of TestJoinedMachines disrupt the fleet. All but the last two leave it as it was.

// deadlineFactor extends a documented deadline for an overloaded test machine.
const deadlineFactor = 4

func (m *computer) restartAgent(t *testing.T) {
	t.Helper()
	old := agents(m.pid)
	m.launch(t, "exec "+computerWetdock+" agent")
	awaitGone(t, old...)
}

func (f *fleet) testAgentResumes(t *testing.T) {
	containers, id := f.containers(t), f.machine(t, "ann").Spec.ID
	f.ann.restartAgent(t)
	f.awaitPodTraffic(t, "ann", localNode)
	assertEqual(t, "containers", f.containers(t), containers)
	assertEqual(t, "the machine's id", f.machine(t, "ann").Spec.ID, id)
}

func (f *fleet) testAddressChange(t *testing.T) {
	router, bob, address := rig.NetworkOf(t, f.first.router.PID), rig.NetworkOf(t, f.bob.pid), f.nodeAddress(t, "bob")
	move := func(subnet string, mtu int) {
		bob.Run("ip -4 address flush dev eth0; ip link set eth0 mtu %[2]d; ip address add %[1]s.11/24 dev eth0; ip route add default via %[1]s.1", subnet, mtu)
	}
	// Now the router is between bob and ann, and knows nothing of pods.
	router.Run("ip link set bob nomaster; ip link set bob mtu 1280; ip address add 192.168.2.1/24 dev bob")
	move("192.168.2", 1280)
	t.Cleanup(func() {
		router.Run("ip -4 address flush dev bob; ip link set bob mtu 1500 master lan")
		move("192.168.1", 1500)
		f.awaitPaths(t, "route", "ann bob")
	})

	f.awaitPaths(t, "vxlan", "ann bob")
	f.awaitPodTraffic(t, "ann", "bob", "cat")
	f.assertPolicyApplies(t, "bob", f.bob.pid)
	assertMatches(t, fmt.Sprint(f.machine(t, "bob").Status.Agent.Endpoints), `192\.168\.2\.11`)
	assertEqual(t, "bob's InternalIP", f.nodeAddress(t, "bob"), address)
}

func (f *fleet) testRelayOnly(t *testing.T) {
	f.patchSpec(t, "{network: {relayOnly: true}}")
	f.testTrafficStaysInTunnel(t)
}

func (f *fleet) testTrafficStaysInTunnel(t *testing.T) {
	f.awaitPaths(t, "relay", "ann bob")
	// Count the packets that come directly from ann, on the link that ann and bob share.
	bob, annsLink := rig.NetworkOf(t, f.bob.pid), rig.NetworkOf(t, f.ann.pid).Run("ip -brief link show eth0 | awk '{print $3}'")
	bob.Run("nft -f - <<END\ntable netdev test {\nchain in { type filter hook ingress device eth0 priority 0; ether saddr %s ether type ip counter; }\n}\nEND", annsLink)
	defer bob.Run("nft delete table netdev test")
	f.awaitPodTraffic(t, "ann", "bob")
	if n, err := strconv.Atoi(bob.Run(`nft list table netdev test | sed -n 's/.* bytes //p'`)); err != nil || n > 10_000 {
		t.Errorf("%d bytes went from ann to bob outside the tunnel (%v)", n, err)
	}
}

func (f *fleet) testPartition(t *testing.T) {
	f.kubectl.Run(t, "expose", "pod/"+localNode, "--name=near", "--port=8080")
	containers, elsewhere := f.containers(t), f.startExecSession(t, "ann")
	wantMessage := `node "cat" has not been connected to the control plane since \d\d:\d\d:\d\d.*; see wetdock node list far`

	heal := f.second.addChain(t, "type filter hook forward priority filter - 1; drop")
	nstest.Eventually(t, deadlineFactor*5*time.Second, func() error { return f.checkTunnelCondition("cat", corev1.ConditionFalse) })
	for _, command := range []string{"exec cat -- true", "logs cat",
		"get --raw /api/v1/namespaces/" + f.namespace + "/pods/cat:8080/proxy/"} {
		assertFails(t, f.kubectl.Try(strings.Fields(command)...), strings.ReplaceAll(wantMessage, `"`, `\\?"`))
	}
	assertMatches(t, f.Wetdock.Run(t, "node", "list", "far"), `(?im)^cat .*(not |down|disconnected)`)
	elsewhere.roundTrip(t, "during the partition")
	for range 8 {
		must(t, f.kubectl.Try("get", "--raw", "/api/v1/namespaces/"+f.namespace+"/services/near:8080/proxy/large").Err)
	}

	f.Wetdock.Run(t, "image", "load", "far", rig.Archive(t, "missed:1", rig.Busybox(t, "missed")))
	taints := func() string { return f.field(t, "node/cat", ".spec.taints[*].key") }
	eventually(t, func() error { return matches(taints(), v1.ImagesNotReadyTaint) })

	heal()
	// The documented limit is two seconds, and kubectl needs one.
	nstest.Eventually(t, deadlineFactor*3*time.Second, func() error { return f.exec("cat", "true").Err })
	eventually(t, func() error { return f.checkTunnelCondition("cat", corev1.ConditionTrue) })
	f.awaitPodTraffic(t, "cat", localNode)
	assertEqual(t, "containers", f.containers(t), containers)
	eventually(t, func() error { return matches(taints(), "^$") })
	assertEqual(t, "the archives on the node that missed a load", len(f.machine(t, "cat").Status.Agent.Images),
		len(f.status(t, "far").Status.Images))
}

func (f *fleet) testSelfUpdate(t *testing.T) {
	containers, planeDir, localInit := f.containers(t), f.planeDir(t), f.machineSandbox(t, localNode).PID
	follow := func(binary string) {
		f.killService(t)
		f.Env.With(binary).Run(t, upShared...)
		want, err := os.Stat(binary)
		must(t, err)
		eventually(t, func() error {
			pids := []int{programPID(t, f.Home.FrontDoor(), "frontdoor"), programPID(t, planeDir, "gateway")}
			for _, init := range []int{localInit, f.ann.pid, f.bob.pid, f.cat.pid} {
				pids = append(pids, agents(init)...)
				if len(agents(init)) == 0 {
					return errors.New("a machine has no agent")
				}
			}
			for _, pid := range pids {
				// The two binaries differ in size.
				if got, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid)); err != nil || got.Size() != want.Size() {
					return fmt.Errorf("%q does not run the service's binary", rig.Args(pid))
				}
			}
			return nil
		})
	}
	t.Cleanup(func() {
		follow(rig.Built(t, "bin/wetdock"))
		f.awaitReady(t, "far")
		f.awaitReady(t, "dev")
	})
	follow(f.copyOfWetdock(t, "a newer build"))
	f.awaitPodTraffic(t, fleetNodes...)
	assertEqual(t, "containers", f.containers(t), containers)
}

func (f *fleet) testRemove(t *testing.T) {
	f.apply(t, `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ann}
spec: {minAvailable: 1, selector: {matchLabels: {app: ann}}}
`)
	asAnn := f.asKubelet(t, f.ann)
	must(t, asAnn.Try("get", "--raw", "/api/v1/nodes/ann").Err)
	assertFails(t, asAnn.Try("label", "node/bob", "mine=yes"), "(?i)forbidden")
	removal := f.Wetdock.Start(t, "node", "remove", "far", "ann", "--yes")
	// The drain comes first, and so waits for the budget.
	f.kubectl.Run(t, "wait", "node/ann", "--for=jsonpath={.spec.unschedulable}=true", "--timeout=60s")
	eventually(t, func() error { return f.exec("ann", "true").Err }) // The kubelet has just restarted, and may not know its pods yet.
	f.kubectl.Run(t, "delete", "poddisruptionbudget/ann")
	if removal.Wait(t) != 0 {
		t.Fatal(removal.Output())
	}
	assertFails(t, f.kubectl.Try("get", "pod/ann"), "NotFound")

	// The machine still has its keys, but they no longer give access.
	eventually(t, func() error {
		return failed(asAnn.Try("get", "--raw", "/api/v1/nodes/ann"), "machine that was removed")
	})
	f.ann.launch(t, "echo trying again; exec "+computerWetdock+" agent")
	f.ann.awaitLog(t, `(?s)trying again.*removed`)
	assertFails(t, f.kubectl.Try("get", "node/ann"), "NotFound")
	assertFails(t, f.management.Try("get", "machine/far.ann"), "NotFound")

	f.ann.wetdock.Run(t, "node", "leave", "--yes")
	f.awaitPristine(t, f.ann)
}

// asKubelet is kubectl through the front door, with the certificate of a machine's kubelet.
func (f *fleet) asKubelet(t *testing.T, m *computer) rig.Tool {
	t.Helper()
	kubelet := m.env.Run(t, "cat", "/var/lib/agent/config/node/kubelet.kubeconfig")
	const credential = "/var/lib/agent/config/node/kubelet.credential"
	kubelet = strings.Replace(kubelet, credential, f.WriteFile(t, m.env.Run(t, "cat", credential)), 1)
	return f.KubectlWith(t, withUser(t, f.Wetdock.Run(t, "cluster", "kubeconfig", f.name), kubelet, ""))
}

func (f *fleet) testLeave(t *testing.T) {
	assertFails(t, f.bob.wetdock.Try("node", "leave"), "--yes")
	f.bob.wetdock.Run(t, "node", "leave", "--yes")
	assertFails(t, f.kubectl.Try("get", "node/bob"), "NotFound")
	assertFails(t, f.management.Try("get", "machine/far.bob"), "NotFound")
	f.bob.env.Run(t, "rm", "/usr/local/bin/wetdock") // The user data installed it, not the join.
	f.awaitPristine(t, f.bob)
	f.awaitReady(t, "far")
}

func (f *fleet) awaitPristine(t *testing.T, m *computer) {
	t.Helper()
	awaitGone(t, agents(m.pid)...)
	assertEqual(t, m.name+" after leaving", m.state(t), f.pristine[m])
}
