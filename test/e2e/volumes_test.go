//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// user is a pod on the node that has the claim at /CLAIM. Only the scheduler binds a claim.
func (c *cluster) user(t testing.TB, claim, node string) *corev1.Pod {
	t.Helper()
	return pod(claim, "", busyboxImage, c.claim(t, claim), func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	})
}

// fillVolume makes a claim on the node that holds its own name, and returns the name of its PersistentVolume.
func (c *cluster) fillVolume(t testing.TB, claim, node string, policy corev1.PersistentVolumeReclaimPolicy) string {
	t.Helper()
	c.start(t, c.user(t, claim, node))
	must(t, c.exec(claim, "echo %s >/%[1]s/note", claim).Err)
	c.kubectl.Run(t, "delete", "pod", claim)
	name := c.field(t, "pvc/"+claim, ".spec.volumeName")
	c.kubectl.Run(t, "patch", "pv", name, "-p", `{"spec":{"persistentVolumeReclaimPolicy":"`+string(policy)+`"}}`)
	return name
}

// reads wants a new pod to find what fillVolume wrote.
func (c *cluster) reads(t testing.TB, claim, node string) {
	t.Helper()
	c.start(t, c.user(t, claim, node))
	must(t, printed(c.exec(claim, "cat /%s/note", claim), "^"+claim))
	c.kubectl.Run(t, "delete", "pod", claim)
}

func (h *host) lists(t testing.TB, patterns ...string) {
	t.Helper()
	eventually(t, func() error { return printed(h.Wetdock.Try("volume", "list"), patterns...) })
}

// copies counts the places on the host that hold a volume's note.
func (h *host) copies(volume string) int {
	return len(glob(filepath.Join(h.Home.Machines(), "*/root/var/lib/wetdock/volumes", volume, "note")))
}

func TestDefaultKeepsLocalVolumes(t *testing.T) {
	longTest(t, "test-defaults")
	h := sharedHost(t)
	h.deleteAfter(t, "gate")
	c := h.declare(t, "gate", "{nodes: 2, "+lean+"}")
	h.loadBusybox(t, "gate")
	kept, doomed := c.fillVolume(t, "kept", "gate-2", "Retain"), c.fillVolume(t, "doomed", "gate-2", "Delete")
	h.lists(t, kept+` +gate +gate-2 +default/kept +Retain +Bound`, doomed+` .* Delete +Bound`)
	waits := func(t *testing.T) {
		t.Helper()
		eventually(t, func() error {
			return c.allSay(kstatus.FailedStatus, "default/kept on gate-2", "default/doomed on gate-2", "kubectl annotate .*"+v1.GiveUpVolumesAnnotation)
		})
	}
	step := func(name string, run func(t *testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}

	step("a node without volumes goes first", func(t *testing.T) {
		c.management.Run(t, "scale", "cluster/gate", "--replicas=1")
		h.awaitReady(t, "gate")
		same(t, "nodes", c.kubectl.Run(t, "get", "nodes", "-o", "name"), "node/gate-2")
	})
	step("kubectl scale waits, and scaling up again undoes it", func(t *testing.T) {
		c.management.Run(t, "scale", "cluster/gate", "--replicas=0")
		waits(t)
		must(t, printed(h.Wetdock.Try("cluster", "status", "gate"), "scale the cluster back up"))
		c.management.Run(t, "scale", "cluster/gate", "--replicas=1")
		h.awaitReady(t, "gate")
		refused(t, c.management.Try("delete", "volume", kept), "in use")
		refused(t, h.Wetdock.Try("volume", "delete", kept, "--yes"), "in use.*default/kept")
	})
	step("a lost identity costs no volume", func(t *testing.T) {
		id, dir := c.machine(t, "gate-2").Spec.ID, c.machineDir(t, "gate-2")
		agent := programPID(t, dir, "agent")
		suspend(t, agent)
		must(t, os.Remove(filepath.Join(dir, "root/var/lib/wetdock/machine.json")))
		killAll(t, agent)
		c.reads(t, "doomed", "gate-2")
		h.awaitReady(t, "gate")
		same(t, "the machine", c.machine(t, "gate-2").Spec.ID, id)
		eventually(t, func() error {
			return printed(c.management.Try("get", "secrets", "-A", "--field-selector=type=wetdock.io/token", "-o", "name"), "^$")
		})
	})
	step("a directory that is late stalls the machine", func(t *testing.T) {
		dir, away := c.machineDir(t, "gate-2"), filepath.Join(h.Dir, "away")
		h.Wetdock.Run(t, "cluster", "stop", "gate")
		must(t, os.Rename(dir, away))
		refused(t, h.Wetdock.Try("cluster", "start", "gate"), "gate-2: its directory .* is missing")
		must(t, os.Rename(away, dir))
		h.awaitReady(t, "gate")
	})
	step("a deleted Machine waits, and goes on serving", func(t *testing.T) {
		c.management.Run(t, "delete", "machine/gate.gate-2", "--wait=false")
		waits(t)
		c.reads(t, "doomed", "gate-2")
	})
	step("consent erases only what may be erased, and the replacement gets the rest", func(t *testing.T) {
		id := c.machine(t, "gate-2").Spec.ID
		c.management.Run(t, "annotate", "cluster/gate", v1.GiveUpVolumesAnnotation+"="+kept+","+doomed)
		eventually(t, func() error { return printed(c.kubectl.Try("events", "--for", "pvc/doomed"), "VolumeLost") })
		c.reads(t, "kept", "gate-2")
		same(t, "copies", []int{h.copies(kept), h.copies(doomed)}, []int{1, 0})
		same(t, "the old machine's files", entries(t, filepath.Join(h.Home.Machines(), id)), nil)
		same(t, "the consent", h.status(t, "gate").Annotations[v1.GiveUpVolumesAnnotation], "")
	})
	step("a volume is kept with no node, and comes back with one", func(t *testing.T) {
		refused(t, h.Wetdock.Try("cluster", "scale", "gate", "--nodes", "0"), "keeps their data.*default/kept on gate-2; add --yes")
		h.Wetdock.Run(t, "cluster", "scale", "gate", "--nodes", "0", "--yes")
		h.lists(t, kept+` .* Retain +Kept`)
		eventually(t, func() error { return printed(c.kubectl.Try("events", "--for", "pvc/kept"), "VolumeKept") })
		h.Wetdock.Run(t, "cluster", "scale", "gate", "--nodes", "2")
		c.reads(t, "kept", "gate-2")
		h.lists(t, kept+` .* Retain +Bound`)
	})
	step("a restore leaves no volume unaccounted for", func(t *testing.T) {
		gone := c.fillVolume(t, "gone", "gate-1", "Delete")
		c.kubectl.Run(t, "patch", "pv", kept, "-p", `{"spec":{"persistentVolumeReclaimPolicy":"Delete"}}`)
		h.Wetdock.Run(t, "backup", "create", "gate", "--name", "gate-before")
		c.kubectl.Run(t, "patch", "pv", kept, "-p", `{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}`)
		later := c.fillVolume(t, "later", "gate-1", "Delete")
		c.kubectl.Run(t, "delete", "pvc/gone")
		c.kubectl.Run(t, "wait", "pv/"+gone, "--for=delete", "--timeout=60s")
		h.Wetdock.Run(t, "backup", "restore", "gate-before", "--yes")
		same(t, "the policy that was set after the backup", c.field(t, "pv/"+kept, ".spec.persistentVolumeReclaimPolicy"), "Retain")
		h.lists(t, later+` .* default/later +- +Orphaned`, gone+` .* Missing`)
		eventually(t, func() error { return printed(c.kubectl.Try("events", "--for", "pvc/gone"), "VolumeLost") })
		refused(t, h.Wetdock.Try("volume", "delete", later), "--yes")
		h.Wetdock.Run(t, "volume", "delete", later, "--yes")
		same(t, "copies", h.copies(later), 0)
		c.kubectl.Run(t, "delete", "pvc/gone")
	})
	step("Retain holds through the cluster's deletion", func(t *testing.T) {
		doomed := c.fillVolume(t, "last", "gate-1", "Delete")
		c.management.Run(t, "delete", "cluster/gate")
		h.Wetdock.Run(t, "gc", "--yes")
		same(t, "copies", []int{h.copies(kept), h.copies(doomed)}, []int{1, 0})
		h.lists(t, `^NAME.*\n`+kept+` +gate .* Kept .*\n$`)
		h.Wetdock.Run(t, "volume", "delete", kept, "--yes")
		same(t, "machines' directories", len(entries(t, h.Home.Machines())), 2)
	})
}

func TestDefaultKeepsJoinedVolumes(t *testing.T) {
	longTest(t, "test-defaults")
	h := sharedHost(t)
	ann := h.newOffice(t, 1).newComputer(t, "ann", "192.168.1.10")
	f := &fleet{pristine: map[*computer][]string{ann: ann.state(t)}}
	h.deleteAfter(t, "rented")
	f.cluster = h.declare(t, "rented", "{"+lean+"}")
	h.loadBusybox(t, "rented")
	join := func() {
		ann.join(t, h.Wetdock.Run(t, "node", "token", "rented"))
		h.Wetdock.Run(t, "cluster", "scale", "rented", "--joined-nodes", "1")
	}
	join()
	kept, doomed := f.fillVolume(t, "kept", "ann", "Retain"), f.fillVolume(t, "doomed", "ann", "Delete")

	mentions(t, ann.wetdock.Try("node", "leave", "--yes").Stderr, "Volumes are kept in /var/lib/agent/volumes")
	mentions(t, ann.wetdock.Run(t, "volume", "list"), kept+" .* Kept", doomed+" .* Kept")
	h.lists(t, kept+` +rented +ann +default/kept +Retain +Kept .* ann:/var/lib/agent/volumes/`+kept)
	eventually(t, func() error {
		return printed(f.kubectl.Try("events", "--for", "pvc/kept"), "VolumeKept.*joins again as ann")
	})

	join()
	f.reads(t, "kept", "ann")
	f.reads(t, "doomed", "ann")
	h.lists(t, kept+` .* Bound`, doomed+` .* Bound`)

	mentions(t, h.Wetdock.Try("cluster", "delete", "rented", "--yes").Stderr, "Kept: 1 volume")
	eventually(t, func() error {
		return printed(ann.env.Try("sh", "-c", "cd /var/lib/agent; echo * volumes/*"), "^volumes volumes/"+kept+"\n$")
	})
	mentions(t, h.Wetdock.Run(t, "volume", "delete", kept, "--yes"), "run there: sudo wetdock volume delete "+kept)
	must(t, printed(ann.env.Try("cat", "/var/lib/agent/volumes/"+kept+"/note"), "kept"))
	ann.wetdock.Run(t, "volume", "delete", kept, "--yes")
	f.awaitPristine(t, ann)
}

func TestDefaultNeverStartsEmpty(t *testing.T) {
	h := sharedHost(t)
	h.deleteAfter(t, "lost")
	c := h.declare(t, "lost", "{}")
	c.kubectl.Run(t, "create", "configmap", "kept")
	data, away := filepath.Join(c.planeDir(t), "data/etcd"), filepath.Join(h.Dir, "etcd")
	eventually(t, func() error {
		orders, err := os.ReadFile(filepath.Join(c.planeDir(t), "programs.json"))
		must(t, err)
		return matches(string(orders), "member/wal")
	})

	// The sandbox would restart etcd long before the service has noticed.
	etcd, resume := c.pidOf(t, "etcd"), suspend(t, h.servicePID(t))
	suspend(t, etcd)
	must(t, os.Rename(data, away))
	killAll(t, etcd)
	resume()
	eventually(t, func() error { return c.allSay(kstatus.FailedStatus, "etcd has lost .*backup restore") })
	h.Wetdock.Run(t, "cluster", "stop", "lost")
	refused(t, h.Wetdock.Try("cluster", "start", "lost"), "never starts as an empty one")
	same(t, "etcd's new files", entries(t, data), nil)

	must(t, os.Rename(away, data))
	c.becomes(t, "Ready")
	c.kubectl.Run(t, "get", "configmap", "kept")
}
