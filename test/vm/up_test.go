//go:build vm && linux

package vm

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

// balancerAddress is on the link between this host and the guest.
const balancerAddress = "192.0.2.9"

func TestUpSurvivesRestartsAndLeavesNothing(t *testing.T) { onEachSystem(t, upSurvivesRestarts) }

func upSurvivesRestarts(t *testing.T, s system) {
	payload := newPayload(t)
	s.addKubernetes(t, payload)
	host.Run(t, "install", "-m", "644", rig.Archive(t, image, rig.Busybox(t, "vm")), filepath.Join(payload, "image.tar"))
	g := s.boot(t, payload)
	before := g.baseline()
	inPod := func(script string) (string, error) {
		return g.try("timeout 300 wetdock kubectl exec deployment/web -- sh -c '" + script + "'")
	}
	fromOutside := func(string) (string, error) {
		r := host.Try("curl", "-fsS", "--noproxy", "*", "--max-time", "60", "http://"+balancerAddress+"/page")
		return strings.TrimSpace(r.Stdout), r.Err
	}

	loaded, checkDocker := payloadDir+"/image.tar", func() {}
	if s == workstation {
		loaded = image
		checkDocker = g.startDocker()
	}
	g.run("sudo dpkg --install " + payloadDir + "/wetdock.deb")
	g.run("sudo mkdir -p /var/cache/wetdock; sudo cp -r " + payloadDir + "/cache/. /var/cache/wetdock")
	g.run("sudo wetdock up --nodes 1 --timeout 30m --listen " + guestAddress + ":7443")
	g.expect("sudo systemctl is-enabled wetdock.service; find ~ ! -user alice", "enabled")
	version, _ := s.kubernetes(t)
	g.expect("wetdock kubectl get node dev-1 -o jsonpath={.status.nodeInfo.kubeletVersion}", "v"+version)
	checkDocker()

	t.Log("Without sudo, a pod runs with a volume.")
	g.run("wetdock pool create lan --default --range " + balancerAddress)
	g.run("wetdock image load dev " + loaded + " --timeout 15m")
	g.run("wetdock kubectl apply -f - <<'END'" + workload + "END")
	g.run("wetdock kubectl rollout status deployment/web --timeout 15m")
	g.run("wetdock kubectl exec deployment/web -- sh -c '" + writePage + "'")
	g.awaitPage(inPod)
	g.run("test ! -e /var/lib/web-data")
	g.awaitPage(fromOutside)
	s.checkConfinement(t, inPod)
	g.checkPlaneYieldsAndNeverSwaps()

	t.Log("Restarting the unit restarts no pod and no control plane.")
	const (
		processes  = "ps -o pid=,comm= -C httpd,pause,kubelet,containerd,etcd,kube-apiserver"
		servicePID = "sudo systemctl show --property MainPID --value wetdock.service"
	)
	running, service := g.run(processes), g.run(servicePID)
	g.run("sudo systemctl restart wetdock.service")
	g.run("sudo wetdock up --nodes 1 --timeout 30m") // Waits until the new service finds the cluster Ready.
	if now := g.run(servicePID); now == service || now == "0" {
		t.Fatalf("the service was process %s, and is %s", service, now)
	}
	g.awaitPage(inPod)
	g.expect(processes, running)

	t.Log("After a reload of the firewall, a machine can still reach the host.")
	g.run("sudo ufw reload")
	g.awaitPage(inPod)
	g.awaitPage(fromOutside)
	// Old connections pass any firewall, so the agent is made to open new ones.
	g.run("agent=$(ps -o ppid= -C kubelet | tr -d ' '); sudo kill $agent; while test -e /proc/$agent; do sleep 1; done")
	g.awaitPage(inPod)

	t.Log("A ban in ufw holds for the load balancer, even if it is made while the service is stopped.")
	for _, ban := range []string{"deny", "route deny"} {
		ban += " proto tcp from " + hostAddress
		g.run("sudo systemctl stop wetdock.service")
		g.run("sudo ufw " + ban) // The rule for ssh comes first.
		g.eventually(func() error {
			if host.Try("curl", "-fsS", "--noproxy", "*", "--max-time", "10", "http://"+balancerAddress+"/page").Err == nil {
				return fmt.Errorf("the load balancer answers after ufw %s", ban)
			}
			return nil
		})
		g.run("sudo ufw " + strings.Replace(ban, "deny", "delete deny", 1))
		g.awaitPage(fromOutside)
		g.run("sudo wetdock up --nodes 1 --timeout 30m")
	}

	t.Log("After a reboot the cluster returns by itself, with the volume.")
	g.rebootWithWorkload(inPod)
	g.awaitPage(fromOutside)
	checkDocker()

	t.Log("Removal leaves nothing.")
	g.run("sudo wetdock down --purge --yes")
	checkDocker()
	if s == workstation {
		g.run("docker rm --force published")
	}
	g.expect("grep -rs wetdock-dev ~/.kube/config || true", "")
	g.run("sudo dpkg --purge wetdock")
	g.checkUnchangedSince(before)
}
