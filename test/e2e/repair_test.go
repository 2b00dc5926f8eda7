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
	c := other.declare(t, "full", "{etcd: {quota: 16Mi}}")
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
		return errors.Join(failed(write(), "space exceeded"), c.allSay(kstatus.InProgressStatus, "quota of 16 MiB.*spec.etcd.quota"))
	})
	other.kubectl.Run(t, "create", "configmap", "unharmed")
	other.becomes(t, "Ready")

	// As much again fits only once etcd is compacted and defragmented.
	held := len(names)
	c.kubectl.With("delete", "configmap", "--wait=false").Run(t, names[1:]...)
	for range held - 4 {
		eventually(t, func() error { return write().Err })
	}
	c.becomes(t, "Ready")
	c.kubectl.Run(t, "get", "configmap", names[0])
}

// patient is a cluster with data in its etcd and on a volume, and a load balancer, on a host with a small disk.
type patient struct {
	*cluster
	disk, url string
	addresses []string
}

func newPatient(t *testing.T) *patient {
	h := newHost(t, nstest.NewHost(t))
	p := &patient{disk: string(h.Home)}
	h.sh(t, "mkdir %[1]s; mount -t tmpfs -o size=3g disk %[1]s", p.disk)
	h.Home = home.Home(h.root + p.disk)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(h.Describe())
		}
		h.Wetdock.Run(t, "down", "--purge", "--yes")
		h.sh(t, "umount --lazy %s", p.disk)
	})
	h.Wetdock.WithInput(clusterFile("dev", "{nodes: 1, "+lean+"}")).Run(t, "up", "-f", "-")
	h.loadBusybox(t, "dev")
	p.cluster = h.open(t, "dev")
	p.start(t, pod("web", "", helloImage), pod("shell", "", busyboxImage, p.claim(t, "data")))
	must(t, p.exec("shell", "echo kept >/data/note").Err)
	p.url = p.publish(t, "web")
	p.addresses = p.addressesNow(t)
	return p
}

func (p *patient) addressesNow(t *testing.T) []string {
	return []string{p.nodeAddress(t, "dev-1"), p.addressOf(t, "web"), p.status(t, "dev").Status.Endpoint}
}

func (p *patient) recovers(t *testing.T) {
	t.Helper()
	eventually(t, func() error { return printed(p.exec("shell", "cat /data/note"), "kept") })
	p.answersAt(t, p.url)
	p.becomes(t, "Ready")
	same(t, "addresses", p.addressesNow(t), p.addresses)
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
	p := newPatient(t)
	t.Run("a killed kubelet and containerd", func(t *testing.T) {
		containers := p.containers(t)
		killAll(t, p.pidOf(t, "kubelet"), p.pidOf(t, "containerd"))
		p.recovers(t)
		same(t, "containers", p.containers(t), containers)
	})
	t.Run("a whole machine, router and plane killed", func(t *testing.T) {
		router := filepath.Join(p.Home.Routers(), p.status(t, "dev").Status.ID)
		killAll(t, p.machineSandbox(t, "dev-1").PID, inspect(t, router).PID, inspect(t, p.planeDir(t)).PID)
		p.recovers(t)
	})
	t.Run("rules, routes and links removed by hand", func(t *testing.T) {
		p.sh(t, "%s", wipeNetwork)
		p.recovers(t)
	})
	t.Run("a reboot", func(t *testing.T) {
		p.killService(t)
		killAll(t, p.processesInSandboxes(t)...)
		p.sh(t, "%s; echo 0 >/proc/sys/net/ipv4/ip_forward", wipeNetwork)
		p.Wetdock.Run(t, "up")
		p.recovers(t)
	})
	t.Run("lost management data", p.losesRecords)
	t.Run("a full disk", p.fillsDisk)
}

// wipeNetwork leaves nothing of wetdock's. The service may be putting things back meanwhile.
const wipeNetwork = `nft flush ruleset; ip xfrm policy flush; ip route flush type unreachable; ip rule del priority 78
for link in $(ip -brief link | grep -o '^wd[a-z0-9]*'); do ip link del $link || :; done`

func (p *patient) processesInSandboxes(t *testing.T) (pids []int) {
	for _, init := range p.sandboxPIDs(t) {
		pids = append(pids, rig.Family(init)...)
	}
	return pids
}

func (p *patient) losesRecords(t *testing.T) {
	const says = "management data is missing or empty.*nothing is touched.*put back a copy"
	var id string
	for _, id = range entries(t, p.Home.Planes()) {
		if id != p.status(t, "dev").Status.ID {
			break
		}
	}
	data, service := filepath.Join(p.disk, "planes", id, "data"), p.servicePID(t)

	// The data goes under the running service, and etcd does not start without it.
	etcd := programPID(t, filepath.Join(p.Home.Planes(), id), "etcd")
	suspend(t, etcd)
	p.sh(t, "mv %s/etcd %s/copy", data, p.disk)
	killAll(t, etcd, programPID(t, filepath.Join(p.Home.Planes(), id), "kube-apiserver"))
	awaitGone(t, service)
	refused(t, p.Wetdock.Try("up"), says)
	must(t, printed(p.exec("shell", "cat /data/note"), "kept"))

	p.Wetdock.Run(t, "down")
	p.sh(t, "test ! -e %s/etcd", data)
	refused(t, p.Wetdock.Try("up"), says)

	p.sh(t, "mv %s/copy %s/etcd", p.disk, data)
	p.Wetdock.Run(t, "up")
	p.recovers(t)
}

func (p *patient) fillsDisk(t *testing.T) {
	other, spare := p.declare(t, "other", "{}"), p.declare(t, "spare", "{}")
	other.kubectl.Run(t, "create", "configmap", "kept")
	// Shrinking the disk spares the machine's memory most of the ballast.
	p.sh(t, "cd %s; mount -o remount,size=$(($(df -k --output=used . | tail -1) + 100000))k .; head -c 200M /dev/zero >ballast || :", p.disk)

	for _, c := range []*cluster{p.cluster, other} {
		c.notices(t, "disk that holds .* is full; free")
	}
	must(t, other.allSay(kstatus.InProgressStatus))
	other.kubectl.Run(t, "create", "configmap", "meanwhile")
	p.Wetdock.Run(t, "cluster", "delete", spare.name, "--yes")
	// A kubelet rejects new pods for up to 10 s before its Node says why, so both changes are awaited.
	pressure := p.kubectl.With("wait", "node/dev-1", fmt.Sprint("--timeout=", rig.Timeout/2))
	pressure.Run(t, "--for=condition=DiskPressure")

	p.sh(t, "cd %s; rm ballast; mount -o remount,size=3g .", p.disk)
	pressure.Run(t, "--for=condition=DiskPressure=false")
	other.becomes(t, "Ready")
	other.kubectl.Run(t, "get", "configmap", "kept", "meanwhile")
	// The kubelet may have evicted the pods, and nothing brings a bare one back.
	p.kubectl.Run(t, "delete", "pod", "web", "shell")
	p.becomes(t, "Ready")
	p.start(t, pod("web", "", helloImage), pod("shell", "", busyboxImage, p.claim(t, "data")))
	p.recovers(t)
}
