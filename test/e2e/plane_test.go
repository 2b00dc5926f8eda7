//go:build e2e && linux

package e2e

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/test/rig"
)

var planePrograms = []string{"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "gateway"}

func TestPlaneIsWalledOff(t *testing.T) {
	c := dev(t)
	service := c.servicePID(t)
	for _, name := range planePrograms {
		pid := programPID(t, c.planeDir(t), name)
		inside := rig.NetworkOf(t, pid)
		assertEqual(t, "the links of "+name, inside.Run("ip -brief link | grep -v DOWN | cut -d' ' -f1"), "lo")
		assertEqual(t, "the routes of "+name, inside.Run("ip route show table all | sed '/ dev lo /d'"), "")
		if strings.HasPrefix(rig.ProcessStatus(pid, "Uid"), "0\t") {
			t.Errorf("%s runs as root", name)
		}
		if procEntry(t, pid, "cgroup") == procEntry(t, service, "cgroup") {
			t.Errorf("%s is in the service's cgroup", name)
		}
		if _, err := os.Stat(filepath.Join(rootOf(pid), c.Home.Keys())); err == nil {
			t.Errorf("%s sees the service's keys", name)
		}
	}
	for _, node := range []string{"dev-1", "dev-2"} {
		kubelet := c.nodeAddress(t, node) + ":10250"
		must(t, connect(rig.NetworkOf(t, c.machineSandbox(t, "dev-1").PID), kubelet))
		if connect(rig.NetworkOf(t, programPID(t, c.planeDir(t), "kube-apiserver")), kubelet) == nil {
			t.Errorf("the API server reaches %s without the tunnel", node)
		}
	}
}

func procEntry(t *testing.T, pid int, name string) string {
	t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	must(t, err)
	return string(text)
}

func TestSecretsAreEncryptedAtRest(t *testing.T) {
	c := dev(t)
	secret, plain := "secret-"+randomid.New(), "plain-"+randomid.New()
	c.kubectl.Run(t, "create", "secret", "generic", "s", "--from-literal=value="+secret)
	c.kubectl.Run(t, "create", "configmap", "c", "--from-literal=value="+plain)
	grep := c.Env.With("grep", "-rlF", filepath.Join(c.planeDir(t), "data"), "-e")
	eventually(t, func() error { return grep.Try(plain).Err })
	if r := grep.Try(secret); r.Code != 1 {
		t.Errorf("the Secret is readable in %s%s", r.Stdout, r.Stderr)
	}
	assertEqual(t, "the Secret", c.field(t, "secret/s", ".data.value"), base64.StdEncoding.EncodeToString([]byte(secret)))
}

func TestAuthorization(t *testing.T) {
	c := dev(t)
	c.kubectl.Run(t, "create", "secret", "generic", "s")
	assertFails(t, c.kubectl.Try("--as=stranger", "get", "pods"), "Forbidden")

	node := c.kubectl.With("--as=system:node:dev-1", "--as-group=system:nodes")
	label := func(name, key string) rig.Result {
		return node.Try("patch", "node", name, "--dry-run=server", "-p", fmt.Sprintf(`{"metadata": {"labels": {%q: "x"}}}`, key))
	}
	must(t, label("dev-1", "colour").Err)
	assertFails(t, label("dev-2", "colour"), "Forbidden")
	assertFails(t, label("dev-1", "node-restriction.kubernetes.io/trusted"), "not allowed to modify labels")
	assertFails(t, node.Try("get", "secret/s"), "no relationship found")

	apiServer := strings.Join(rig.Args(programPID(t, c.planeDir(t), "kube-apiserver")), " ")
	assertMatches(t, apiServer, `--kubelet-certificate-authority[= ]\S`)
}

func TestProgramsComeBackWhenTheyDie(t *testing.T) {
	longTest(t, "test-slow")
	c := dev(t)
	c.startPods(t, pod("shell", "dev-1", busyboxImage))
	containers := c.containers(t)
	for dir, names := range map[string][]string{
		c.planeDir(t):            planePrograms,
		c.machineDir(t, "dev-1"): {"agent"},
		c.Home.FrontDoor():       {"frontdoor"},
	} {
		var pids []int
		for _, name := range names {
			pids = append(pids, programPID(t, dir, name))
		}
		for _, pid := range pids {
			must(t, syscall.Kill(pid, syscall.SIGKILL))
		}
		awaitGone(t, pids...)
	}
	eventually(t, func() error { return succeeded(c.exec("shell", "echo back"), "back") })
	// This needs the controllers, the scheduler and both kubelets.
	c.deploy(t, "web", 2)
	c.kubectl.Run(t, "delete", "deployment/web", "--cascade=foreground")
	assertEqual(t, "containers", c.containers(t), containers)
	c.awaitReady(t, "dev")
}

func TestNothingDiesWithTheService(t *testing.T) {
	c := dev(t)
	c.startPods(t, pod("shell", "dev-1", busyboxImage))
	session := c.startExecSession(t, "shell")
	sandboxes, containers := c.sandboxPIDs(t), c.containers(t)

	c.killService(t)
	t.Cleanup(func() { c.Wetdock.Run(t, upShared...) })
	session.roundTrip(t, "while the service is down")
	c.startPods(t, pod("later", "dev-2", busyboxImage))
	c.fetch(t, "later", webURL, "The internet sees")
	c.kubectl.Run(t, "delete", "pod/later")

	c.Wetdock.Run(t, upShared...)
	session.roundTrip(t, "after its return")
	assertEqual(t, "the adopted sandboxes", c.sandboxPIDs(t), sandboxes)
	assertEqual(t, "containers", c.containers(t), containers)
}
