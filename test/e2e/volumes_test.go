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

// podWithClaim describes a pod on the node that mounts the claim at /CLAIM. It uses a node selector, since only the
// scheduler binds a claim.
func (c *cluster) podWithClaim(t testing.TB, claim, node string) *corev1.Pod {
	t.Helper()
	return pod(claim, "", busyboxImage, c.claim(t, claim), func(p *corev1.Pod) {
		p.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
	})
}

// fillVolume creates a claim on the node, writes the claim's name to its volume, and returns the name of the PersistentVolume.
func (c *cluster) fillVolume(t testing.TB, claim, node string, policy corev1.PersistentVolumeReclaimPolicy) string {
	t.Helper()
	c.startPods(t, c.podWithClaim(t, claim, node))
	must(t, c.exec(claim, "echo %s >/%[1]s/note", claim).Err)
	c.kubectl.Run(t, "delete", "pod", claim)
	name := c.field(t, "pvc/"+claim, ".spec.volumeName")
	c.kubectl.Run(t, "patch", "pv", name, "-p", `{"spec":{"persistentVolumeReclaimPolicy":"`+string(policy)+`"}}`)
	return name
}

// assertVolumeData checks that a new pod finds what fillVolume wrote.
func (c *cluster) assertVolumeData(t testing.TB, claim, node string) {
	t.Helper()
	c.startPods(t, c.podWithClaim(t, claim, node))
	must(t, succeeded(c.exec(claim, "cat /%s/note", claim), "^"+claim))
	c.kubectl.Run(t, "delete", "pod", claim)
}

func (h *host) awaitVolumeList(t testing.TB, patterns ...string) {
	t.Helper()
	eventually(t, func() error { return succeeded(h.Wetdock.Try("volume", "list"), patterns...) })
}

// countCopies counts the places on the host that hold a volume's note.
func (h *host) countCopies(volume string) int {
	return len(glob(filepath.Join(h.Home.Machines(), "*/root/var/lib/wetdock/volumes", volume, "note")))
}

func TestDefaultKeepsLocalVolumes(t *testing.T) {
	longTest(t, "test-defaults")
	h := sharedHost(t)
	h.deleteAfter(t, "gate")
	c := h.applyCluster(t, "gate", "{nodes: 2, "+noMetricsServer+"}")
	h.loadBusybox(t, "gate")
	kept, doomed := c.fillVolume(t, "kept", "gate-2", "Retain"), c.fillVolume(t, "doomed", "gate-2", "Delete")
	h.awaitVolumeList(t, kept+` +gate +gate-2 +default/kept +Retain +Bound`, doomed+` .* Delete +Bound`)
	awaitStalled := func(t *testing.T) {
		t.Helper()
		eventually(t, func() error {
			return c.checkStatus(kstatus.FailedStatus, "default/kept on gate-2", "default/doomed on gate-2",
				"kubectl annotate .*"+v1.GiveUpVolumesAnnotation)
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
		assertEqual(t, "nodes", c.kubectl.Run(t, "get", "nodes", "-o", "name"), "node/gate-2")
	})
	step("kubectl scale waits, and scaling up again undoes it", func(t *testing.T) {
		c.management.Run(t, "scale", "cluster/gate", "--replicas=0")
		awaitStalled(t)
		must(t, succeeded(h.Wetdock.Try("cluster", "status", "gate"), "scale the cluster back up"))
		c.management.Run(t, "scale", "cluster/gate", "--replicas=1")
		h.awaitReady(t, "gate")
		assertFails(t, c.management.Try("delete", "volume", kept), "in use")
		assertFails(t, h.Wetdock.Try("volume", "delete", kept, "--yes"), "in use.*default/kept")
	})
	step("a lost identity costs no volume", func(t *testing.T) {
		id, dir := c.machine(t, "gate-2").Spec.ID, c.machineDir(t, "gate-2")
		agent := programPID(t, dir, "agent")
		suspend(t, agent)
		must(t, os.Remove(filepath.Join(dir, "root/var/lib/wetdock/machine.json")))
		killAll(t, agent)
		c.assertVolumeData(t, "doomed", "gate-2")
		h.awaitReady(t, "gate")
		assertEqual(t, "the machine", c.machine(t, "gate-2").Spec.ID, id)
		eventually(t, func() error {
			return succeeded(c.management.Try("get", "secrets", "-A", "--field-selector=type=wetdock.io/token", "-o", "name"), "^$")
		})
	})
	step("a directory that is late stalls the machine", func(t *testing.T) {
		dir, away := c.machineDir(t, "gate-2"), filepath.Join(h.Dir, "away")
		h.Wetdock.Run(t, "cluster", "stop", "gate")
		must(t, os.Rename(dir, away))
		assertFails(t, h.Wetdock.Try("cluster", "start", "gate"), "gate-2: its directory .* is missing")
		must(t, os.Rename(away, dir))
		h.awaitReady(t, "gate")
	})
	step("a deleted Machine waits, and goes on serving", func(t *testing.T) {
		c.management.Run(t, "delete", "machine/gate.gate-2", "--wait=false")
		awaitStalled(t)
		c.assertVolumeData(t, "doomed", "gate-2")
	})
	step("consent erases only what may be erased, and the replacement gets the rest", func(t *testing.T) {
		id := c.machine(t, "gate-2").Spec.ID
		c.management.Run(t, "annotate", "cluster/gate", v1.GiveUpVolumesAnnotation+"="+kept+","+doomed)
		eventually(t, func() error { return succeeded(c.kubectl.Try("events", "--for", "pvc/doomed"), "VolumeLost") })
		c.assertVolumeData(t, "kept", "gate-2")
		assertEqual(t, "copies", []int{h.countCopies(kept), h.countCopies(doomed)}, []int{1, 0})
		assertEqual(t, "the old machine's files", entries(t, filepath.Join(h.Home.Machines(), id)), nil)
		assertEqual(t, "the consent", h.status(t, "gate").Annotations[v1.GiveUpVolumesAnnotation], "")
	})
	step("a volume is kept with no node, and comes back with one", func(t *testing.T) {
		assertFails(t, h.Wetdock.Try("cluster", "scale", "gate", "--nodes", "0"), "keeps their data.*default/kept on gate-2; add --yes")
		h.Wetdock.Run(t, "cluster", "scale", "gate", "--nodes", "0", "--yes")
		h.awaitVolumeList(t, kept+` .* Retain +Kept`)
		eventually(t, func() error { return succeeded(c.kubectl.Try("events", "--for", "pvc/kept"), "VolumeKept") })
		h.Wetdock.Run(t, "cluster", "scale", "gate", "--nodes", "2")
		c.assertVolumeData(t, "kept", "gate-2")
		h.awaitVolumeList(t, kept+` .* Retain +Bound`)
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
		assertEqual(t, "the policy that was set after the backup", c.field(t, "pv/"+kept, ".spec.persistentVolumeReclaimPolicy"), "Retain")
		h.awaitVolumeList(t, later+` .* default/later +- +Orphaned`, gone+` .* Missing`)
		eventually(t, func() error { return succeeded(c.kubectl.Try("events", "--for", "pvc/gone"), "VolumeLost") })
		assertFails(t, h.Wetdock.Try("volume", "delete", later), "--yes")
		h.Wetdock.Run(t, "volume", "delete", later, "--yes")
		assertEqual(t, "copies", h.countCopies(later), 0)
		c.kubectl.Run(t, "delete", "pvc/gone")
	})
	step("Retain holds through the cluster's deletion", func(t *testing.T) {
		doomed := c.fillVolume(t, "last", "gate-1", "Delete")
		c.management.Run(t, "delete", "cluster/gate")
		h.Wetdock.Run(t, "gc", "--yes")
		assertEqual(t, "copies", []int{h.countCopies(kept), h.countCopies(doomed)}, []int{1, 0})
		h.awaitVolumeList(t, `^NAME.*\n`+kept+` +gate .* Kept .*\n$`)
		h.Wetdock.Run(t, "volume", "delete", kept, "--yes")
		assertEqual(t, "machines' directories", len(entries(t, h.Home.Machines())), 2)
	})
}

func TestDefaultKeepsJoinedVolumes(t *testing.T) {
	longTest(t, "test-defaults")
	h := sharedHost(t)
	ann := h.newOffice(t, 1).newComputer(t, "ann", "192.168.1.10")
	f := &fleet{pristine: map[*computer][]string{ann: ann.state(t)}}
	h.deleteAfter(t, "rented")
	f.cluster = h.applyCluster(t, "rented", "{"+noMetricsServer+"}")
	h.loadBusybox(t, "rented")
	join := func() {
		ann.join(t, h.Wetdock.Run(t, "node", "token", "rented"))
		h.Wetdock.Run(t, "cluster", "scale", "rented", "--joined-nodes", "1")
	}
	join()
	kept, doomed := f.fillVolume(t, "kept", "ann", "Retain"), f.fillVolume(t, "doomed", "ann", "Delete")

	assertMatches(t, ann.wetdock.Try("node", "leave", "--yes").Stderr, "Volumes are kept in /var/lib/agent/volumes")
	assertMatches(t, ann.wetdock.Run(t, "volume", "list"), kept+" .* Kept", doomed+" .* Kept")
	h.awaitVolumeList(t, kept+` +rented +ann +default/kept +Retain +Kept .* ann:/var/lib/agent/volumes/`+kept)
	eventually(t, func() error {
		return succeeded(f.kubectl.Try("events", "--for", "pvc/kept"), "VolumeKept.*joins again as ann")
	})

	join()
	f.assertVolumeData(t, "kept", "ann")
	f.assertVolumeData(t, "doomed", "ann")
	h.awaitVolumeList(t, kept+` .* Bound`, doomed+` .* Bound`)

	assertMatches(t, h.Wetdock.Try("cluster", "delete", "rented", "--yes").Stderr, "Kept: 1 volume")
	eventually(t, func() error {
		return succeeded(ann.env.Try("sh", "-c", "cd /var/lib/agent; echo * volumes/*"), "^volumes volumes/"+kept+"\n$")
	})
	assertMatches(t, h.Wetdock.Run(t, "volume", "delete", kept, "--yes"), "run there: sudo wetdock volume delete "+kept)
	must(t, succeeded(ann.env.Try("cat", "/var/lib/agent/volumes/"+kept+"/note"), "kept"))
	ann.wetdock.Run(t, "volume", "delete", kept, "--yes")
	f.awaitPristine(t, ann)
}

func TestDefaultNeverStartsEmpty(t *testing.T) {
	h := sharedHost(t)
	h.deleteAfter(t, "lost")
	c := h.applyCluster(t, "lost", "{}")
	c.kubectl.Run(t, "create", "configmap", "kept")
	data, away := filepath.Join(c.planeDir(t), "data/etcd"), filepath.Join(h.Dir, "etcd")
	eventually(t, func() error {
		programs, err := os.ReadFile(filepath.Join(c.planeDir(t), "programs.json"))
		must(t, err)
		return matches(string(programs), "member/wal")
	})

	// The sandbox would restart etcd long before the service has noticed.
	etcd, resume := c.pidOf(t, "etcd"), suspend(t, h.servicePID(t))
	suspend(t, etcd)
	must(t, os.Rename(data, away))
	killAll(t, etcd)
	resume()
	eventually(t, func() error { return c.checkStatus(kstatus.FailedStatus, "etcd has lost .*backup restore") })
	h.Wetdock.Run(t, "cluster", "stop", "lost")
	assertFails(t, h.Wetdock.Try("cluster", "start", "lost"), "never starts as an empty one")
	assertEqual(t, "etcd's new files", entries(t, data), nil)

	must(t, os.Rename(away, data))
	c.awaitCondition(t, "Ready")
	c.kubectl.Run(t, "get", "configmap", "kept")
}
