//go:build vm && linux

package vm

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

func TestJoinRebootAndLeave(t *testing.T) { onEachSystem(t, joinRebootAndLeave) }

func joinRebootAndLeave(t *testing.T, system system) {
	s := rig.New(t)
	s.Wetdock = s.Wetdock.WithEnv("WETDOCK_CACHE=" + system.addKubernetes(t, s.Dir))
	g := system.boot(t, newPayload(t))
	before := g.baseline()
	inPod := func(script string) (string, error) {
		r := s.Kubectl.Try("exec", "deployment/web", "--", "sh", "-c", script)
		return strings.TrimSpace(r.Stdout), r.Err
	}

	s.Wetdock.Run(t, "up", "--nodes", "0", "--listen", hostAddress+":7443")
	token := s.Wetdock.Run(t, "node", "token", "dev", "--ttl", "2h")
	g.run("sudo dpkg --install " + payloadDir + "/wetdock.deb")
	g.run("cat >token <<'END'\n" + token + "\nEND")
	g.run(`sudo wetdock node join "$(cat token)" --name vm`)
	g.expect("sudo systemctl is-enabled wetdock-agent.service", "enabled")
	g.eventually(func() error { return s.Kubectl.Try("wait", "--for=condition=Ready", "node/vm", "--timeout=1m").Err })

	t.Log("It runs a pod.")
	s.Wetdock.Run(t, "image", "load", "dev", rig.Archive(t, image, rig.Busybox(t, "vm")))
	s.Kubectl.WithInput(workload).Run(t, "apply", "-f", "-")
	g.eventually(func() error {
		_, err := inPod(writePage)
		return err
	})
	g.awaitPage(inPod)

	t.Log("The kubelet's metrics name its container, also where Docker has containerd's usual socket.")
	series := regexp.MustCompile(`(?s)container_cpu_usage_seconds_total\{container="web",[^}]*image="[^"]+".*container_network_receive_bytes_total\{[^}]*pod="web-`)
	g.eventually(func() error {
		if r := s.Kubectl.Try("get", "--raw", "/api/v1/nodes/vm/proxy/metrics/cadvisor"); !series.MatchString(r.Stdout) {
			return fmt.Errorf("the metrics do not match %s: %.2000s%s", series, r.Stdout, r.Stderr)
		}
		return nil
	})
	system.checkConfinement(t, inPod)

	t.Log("Restarting the agent's unit restarts no pod.")
	const processes = "ps -o pid=,comm= -C httpd,pause"
	running := g.run(processes)
	g.run("sudo systemctl restart wetdock-agent.service")
	g.awaitPage(inPod)
	g.expect(processes, running)

	t.Log("After a reboot it returns by itself.")
	g.rebootWithWorkload(inPod)

	t.Log("A shutdown is graceful without the agent too.")
	g.run("sudo systemctl stop wetdock-agent.service")
	g.rebootWithWorkload(inPod)

	t.Log("Leaving puts it back as it was.")
	g.run("sudo wetdock node leave --yes")
	g.run("sudo dpkg --purge wetdock")
	g.checkUnchangedSince(before)
	g.expect("cat /var/lib/web-data/page", page) // What a pod put on a joined host is the user's.
	g.eventually(func() error { return s.Kubectl.Try("wait", "--for=delete", "node/vm", "--timeout=1m").Err })
}
