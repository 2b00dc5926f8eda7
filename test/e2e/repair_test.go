//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func TestFullEtcd(t *testing.T) {
	other := dev(t)
	other.deleteAfter(t, "full")
	c := other.applyCluster(t, "full", "{etcd: {quota: 16Mi}}")
	var names []string
	write := func() rig.Result {
		name := fmt.Sprint("ballast-", randomid.New())
		r := c.kubectl.WithInput(strings.Repeat("x", 1e6)).Try("create", "configmap", name, "--from-file=ballast=/dev/stdin")
		if r.Err == nil {
			names = append(names, name)
		}
		return r
	}
	// At first, defragmenting makes room by itself.
	eventually(t, func() error {
		for len(names) < 40 && write().Err == nil {
		}
		return errors.Join(failed(write(), "space exceeded"), c.checkStatus(kstatus.InProgressStatus, "quota of 16 MiB.*spec.etcd.quota"))
	})
	other.kubectl.Run(t, "create", "configmap", "unharmed")
	other.awaitCondition(t, "Ready")

	// The same amount of data fits again only once etcd is compacted and defragmented.
	held := len(names)
	c.kubectl.With("delete", "configmap", "--wait=false").Run(t, names[1:]...)
	for range held - 4 {
		eventually(t, func() error { return write().Err })
	}
	c.awaitCondition(t, "Ready")
	c.kubectl.Run(t, "get", "configmap", names[0])
}

// repairCluster is a cluster with data in its etcd and on a volume, and a load balancer, on a host with a small disk.
type repairCluster struct {
	*cluster
	disk, url string
	addresses []string
}

func newRepairCluster(t *testing.T) *repairCluster {
	h := newHost(t, nstest.NewHost(t))
	p := &repairCluster{disk: string(h.Home)}
	h.sh(t, "mkdir %[1]s; mount -t tmpfs -o size=3g disk %[1]s", p.disk)
	h.Home = home.Home(h.root + p.disk)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.Describe())
		}
		h.Wetdock.Run(t, "down", "--purge", "--yes")
		h.sh(t, "umount --lazy %s", p.disk)
	})
	h.Wetdock.WithInput(clusterFile("dev", "{nodes: 1, "+noMetricsServer+"}")).Run(t, "up", "-f", "-")
	h.loadBusybox(t, "dev")
	p.cluster = h.newNamespace(t, "dev")
	p.startPods(t, pod("web", "", helloImage), pod("shell", "", busyboxImage, p.claim(t, "data")))
	must(t, p.exec("shell", "echo kept >/data/note").Err)
	p.url = p.exposeWeb(t, "web")
	p.addresses = p.addressesNow(t)
	return p
}

func (p *repairCluster) addressesNow(t *testing.T) []string {
	return []string{p.nodeAddress(t, "dev-1"), p.addressOf(t, "web"), p.status(t, "dev").Status.Endpoint}
}

func (p *repairCluster) awaitRecovery(t *testing.T) {
	t.Helper()
	eventually(t, func() error { return succeeded(p.exec("shell", "cat /data/note"), "kept") })
	p.awaitWeb(t, p.url)
	p.awaitCondition(t, "Ready")
	assertEqual(t, "addresses", p.addressesNow(t), p.addresses)
}

func killAll(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		if err := syscall.Kill(pid, syscall.SIGKILL); err != nil && rig.Alive(pid) {
			t.Fatal(err)
		}
	}
	awaitGone(t, pids...)
}

func TestSelfRepair(t *testing.T) {
	t.Parallel()
	p := newRepairCluster(t)
	t.Run("a killed kubelet and containerd", func(t *testing.T) {
		containers := p.containers(t)
		killAll(t, p.pidOf(t, "kubelet"), p.pidOf(t, "containerd"))
		p.awaitRecovery(t)
		assertEqual(t, "containers", p.containers(t), containers)
	})
	t.Run("a whole machine, router and plane killed", func(t *testing.T) {
		router := filepath.Join(p.Home.Routers(), p.status(t, "dev").Status.ID)
		killAll(t, p.machineSandbox(t, "dev-1").PID, sandboxState(t, router).PID, sandboxState(t, p.planeDir(t)).PID)
		p.awaitRecovery(t)
	})
	t.Run("rules, routes and links removed by hand", func(t *testing.T) {
		p.sh(t, "%s", wipeNetwork)
		p.awaitRecovery(t)
	})
	t.Run("a reboot", func(t *testing.T) {
		p.killService(t)
		killAll(t, p.processesInSandboxes(t)...)
		p.sh(t, "%s; echo 0 >/proc/sys/net/ipv4/ip_forward", wipeNetwork)
		p.Wetdock.Run(t, "up")
		p.awaitRecovery(t)
	})
	t.Run("lost management data", p.testLostManagementData)
	t.Run("a full disk", p.testFullDisk)
}

// wipeNetwork removes all of wetdock's network configuration. The service may be restoring it at the same time.
const wipeNetwork = `nft flush ruleset; ip xfrm policy flush; ip route flush type unreachable; ip rule del priority 78
for link in $(ip -brief link | grep -o '^wd[a-z0-9]*'); do ip link del $link || :; done`

func (p *repairCluster) processesInSandboxes(t *testing.T) (pids []int) {
	for _, init := range p.sandboxPIDs(t) {
		pids = append(pids, rig.ProcessTree(init)...)
	}
	return pids
}

func (p *repairCluster) testLostManagementData(t *testing.T) {
	const wantStderr = "management data is missing or empty.*nothing is touched.*put back a copy"
	var id string
	for _, id = range entries(t, p.Home.Planes()) {
		if id != p.status(t, "dev").Status.ID {
			break
		}
	}
	data, service := filepath.Join(p.disk, "planes", id, "data"), p.servicePID(t)

	// The data is removed while the service runs, and etcd does not start without it.
	etcd := programPID(t, filepath.Join(p.Home.Planes(), id), "etcd")
	suspend(t, etcd)
	p.sh(t, "mv %s/etcd %s/copy", data, p.disk)
	killAll(t, etcd, programPID(t, filepath.Join(p.Home.Planes(), id), "kube-apiserver"))
	awaitGone(t, service)
	assertFails(t, p.Wetdock.Try("up"), wantStderr)
	must(t, succeeded(p.exec("shell", "cat /data/note"), "kept"))

	p.Wetdock.Run(t, "down")
	p.sh(t, "test ! -e %s/etcd", data)
	assertFails(t, p.Wetdock.Try("up"), wantStderr)

	p.sh(t, "mv %s/copy %s/etcd", p.disk, data)
	p.Wetdock.Run(t, "up")
	p.awaitRecovery(t)
}

func (p *repairCluster) testFullDisk(t *testing.T) {
	other, spare := p.applyCluster(t, "other", "{}"), p.applyCluster(t, "spare", "{}")
	other.kubectl.Run(t, "create", "configmap", "kept")
	// Shrinking the tmpfs first means that filling it takes little of the test machine's memory.
	p.sh(t, "cd %s; mount -o remount,size=$(($(df -k --output=used . | tail -1) + 100000))k .; head -c 200M /dev/zero >ballast || :", p.disk)

	for _, c := range []*cluster{p.cluster, other} {
		c.awaitNotReady(t, "disk that holds .* is full; free")
	}
	must(t, other.checkStatus(kstatus.InProgressStatus))
	other.kubectl.Run(t, "create", "configmap", "meanwhile")
	p.Wetdock.Run(t, "cluster", "delete", spare.name, "--yes")
	// A kubelet rejects new pods for up to 10 s before its Node says why, so both changes are awaited.
	pressure := p.kubectl.With("wait", "node/dev-1", fmt.Sprint("--timeout=", rig.Timeout/2))
	pressure.Run(t, "--for=condition=DiskPressure")

	p.sh(t, "cd %s; rm ballast; mount -o remount,size=3g .", p.disk)
	pressure.Run(t, "--for=condition=DiskPressure=false")
	other.awaitCondition(t, "Ready")
	other.kubectl.Run(t, "get", "configmap", "kept", "meanwhile")
	// The kubelet may have evicted the pods, and nothing brings a bare one back.
	p.kubectl.Run(t, "delete", "pod", "web", "shell")
	p.awaitCondition(t, "Ready")
	p.startPods(t, pod("web", "", helloImage), pod("shell", "", busyboxImage, p.claim(t, "data")))
	p.awaitRecovery(t)
}
