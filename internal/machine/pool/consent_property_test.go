package pool

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/volume/loss"
)

// gateUser does at random what people and accidents do, and remembers what was consented to.
type gateUser struct {
	*gateWorld
	hidden string // where the directories of mounts that are late wait

	made     int
	alive    []string
	policy   map[string]corev1.PersistentVolumeReclaimPolicy // as last set
	givenUp  map[string]bool                                 // by consent, by the claim's deletion, or by the cluster's
	ordered  map[string]bool                                 // by wetdock volume delete
	backup   []client.Object
	snapshot []client.Object // of the management data
	erasures *int
}

func TestNoVolumeIsErasedWithoutConsent(t *testing.T) {
	erasures := 0
	rapid.Check(t, func(rt *rapid.T) {
		u := &gateUser{
			gateWorld: newGateWorld(rt, t.TempDir()), hidden: t.TempDir(), erasures: &erasures,
			policy: map[string]corev1.PersistentVolumeReclaimPolicy{}, givenUp: map[string]bool{}, ordered: map[string]bool{},
		}
		u.settle()
		u.backUpManagement()
		u.provision()
		u.provision()
		actions := map[string]func(*rapid.T){"": func(*rapid.T) { u.check() }}
		for name, act := range map[string]func(){
			"provision": u.provision, "change a policy": u.changePolicy, "delete a claim": u.deleteClaim, "delete a volume": u.deleteVolume,
			"scale": u.scale, "delete a machine": u.deleteMachine, "consent": u.consent, "delete the cluster": u.deleteCluster,
			"stop or start": u.stopOrStart, "back up": u.backUp, "restore": u.restore, "back up the management data": u.backUpManagement, "rebuild": u.rebuild,
			"lose a file": u.loseFile, "lose or find a mount": u.toggleMount, "kill or revive the control plane": func() { u.dead = !u.dead },
			"reconcile the cluster": u.reconcileCluster, "reconcile machines": u.reconcileMachines, "reconcile volumes": u.reconcileVolumes,
			"gc": u.collect, "settle": u.settle,
		} {
			actions[name] = func(*rapid.T) { act() }
		}
		rt.Repeat(actions)
		u.checkAllAreListed()
	})
	if erasures == 0 {
		t.Error("no volume was ever erased, so the sequences never reached the gate")
	}
}

func pick[T any](u *gateUser, all []T) (one T, ok bool) {
	if len(all) == 0 {
		return one, false
	}
	return all[rapid.IntRange(0, len(all)-1).Draw(u.t, "which")], true
}

func (u *gateUser) somePolicy() corev1.PersistentVolumeReclaimPolicy {
	return rapid.SampledFrom([]corev1.PersistentVolumeReclaimPolicy{corev1.PersistentVolumeReclaimDelete, corev1.PersistentVolumeReclaimRetain}).Draw(u.t, "policy")
}

// find looks for a volume's data by itself, and shares no code with the gate.
func (u *gateUser) find(name string) []string {
	const below = "*/root/var/lib/wetdock/volumes"
	seen, _ := filepath.Glob(filepath.Join(u.home.Machines(), below, name, "data"))
	late, _ := filepath.Glob(filepath.Join(u.hidden, below, name, "data"))
	return append(seen, late...)
}

func (u *gateUser) check() {
	u.alive = slices.DeleteFunc(u.alive, func(name string) bool {
		if len(u.find(name)) == 1 {
			return false
		}
		if !u.ordered[name] && (!u.givenUp[name] || u.policy[name] != corev1.PersistentVolumeReclaimDelete) {
			u.t.Fatalf("%s is at %q; its policy is %s, and it was given up: %t", name, u.find(name), u.policy[name], u.givenUp[name])
		}
		*u.erasures++
		return true
	})
}

func (u *gateUser) checkAllAreListed() {
	if c := u.cluster(); c != nil && c.Status.Stopped {
		u.stopOrStart()
	}
	u.dead = false
	for _, id := range listDir(u.hidden) {
		u.mount(id)
	}
	u.settle()
	u.check()
	objects := u.volumeObjects()
	for _, name := range u.alive {
		if dir := filepath.Dir(u.find(name)[0]); !slices.ContainsFunc(objects, func(v v1.Volume) bool { return v.Status.Path == dir }) {
			u.t.Fatalf("%s is not listed in %+v", dir, objects)
		}
	}
}

func (u *gateUser) provision() {
	m, ok := pick(u, u.machineObjects())
	if !ok || !u.serves() || m.Status.AdmittedAt == nil || !u.gate.Disk.Exists(m.Spec.ID) {
		return
	}
	u.made++
	name := fmt.Sprintf("pvc-%036d", u.made)
	u.write(filepath.Join(u.gate.Disk.Path(m.Spec.ID, name), "data"), name)
	u.alive, u.policy[name] = append(u.alive, name), u.somePolicy()
	u.must(u.guest.Create(u.ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": volume.Provisioner, v1.MachineAnnotation: m.Spec.ID}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeReclaimPolicy: u.policy[name], ClaimRef: &corev1.ObjectReference{Namespace: "shop", Name: name, UID: types.UID(name)},
			NodeAffinity: &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{m.Spec.NodeName}}},
			}}}},
		},
	}))
}

func (u *gateUser) changePolicy() {
	if pv, ok := pick(u, u.persistentVolumes()); ok && u.serves() {
		pv.Spec.PersistentVolumeReclaimPolicy = u.somePolicy()
		u.policy[pv.Name] = pv.Spec.PersistentVolumeReclaimPolicy
		u.must(u.guest.Update(u.ctx, &pv))
	}
}

func (u *gateUser) deleteClaim() {
	if pv, ok := pick(u, u.persistentVolumes()); ok && u.serves() {
		pv.Status.Phase, u.givenUp[pv.Name] = corev1.VolumeReleased, true
		u.must(u.guest.Status().Update(u.ctx, &pv))
	}
}

func (u *gateUser) deleteVolume() {
	if v, ok := pick(u, u.volumeObjects()); ok && v.Status.Phase != v1.VolumeBound {
		u.ordered[v.Spec.PersistentVolume] = true
		u.must(u.records.Delete(u.ctx, &v))
	}
}

func (u *gateUser) scale() {
	if c := u.cluster(); c != nil {
		c.Spec.Nodes = rapid.Int32Range(0, 3).Draw(u.t, "nodes")
		c.Generation++
		u.must(u.records.Update(u.ctx, c))
	}
}

func (u *gateUser) deleteMachine() {
	m, ok := pick(u, u.machineObjects())
	if !ok {
		return
	}
	u.must(u.records.DeleteMachine(u.ctx, &m, rapid.Bool().Draw(u.t, "force")))
	if rapid.Bool().Draw(u.t, "strip its finalizer") {
		u.must(u.records.Patch(u.ctx, &m, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
	}
}

func (u *gateUser) consent() {
	name, ok := pick(u, u.alive)
	if c := u.cluster(); ok && c != nil {
		u.givenUp[name] = true
		u.must(u.records.Patch(u.ctx, c, client.RawPatch(types.MergePatchType, loss.ConsentPatch(c, []string{name}))))
	}
}

func (u *gateUser) deleteCluster() {
	if c := u.cluster(); c != nil && rapid.IntRange(0, 2).Draw(u.t, "seldom") == 2 {
		for _, name := range u.alive {
			u.givenUp[name] = true
		}
		u.must(u.records.Delete(u.ctx, c))
	}
}

func (u *gateUser) stopOrStart() {
	c := u.cluster()
	if c == nil || c.DeletionTimestamp != nil {
		return
	}
	c.Status.Stopped = !c.Status.Stopped
	if c.Status.Stopped {
		u.must(u.gate.SaveErasable(u.ctx, c, u.machineObjects()))
	}
	u.must(u.records.Status().Update(u.ctx, c))
	if !c.Status.Stopped {
		u.reconcileMachines()
	}
}

func (u *gateUser) backUp() {
	u.backup = nil
	for _, pv := range u.persistentVolumes() {
		u.backup = append(u.backup, &pv)
	}
}

func (u *gateUser) restore() {
	if !u.serves() {
		return
	}
	retained, err := u.gate.Retained(u.ctx, u.cluster())
	u.must(err)
	var restored []client.Object
	for _, saved := range u.backup {
		pv := saved.(*corev1.PersistentVolume).DeepCopy()
		volume.KeepRetained(pv, retained)
		restored, u.policy[pv.Name] = append(restored, pv), pv.Spec.PersistentVolumeReclaimPolicy
	}
	// A restore may undo Retain only if the service never got to see it.
	for _, v := range u.volumeObjects() {
		if v.DeletionTimestamp == nil && v.Status.ReclaimPolicy == corev1.PersistentVolumeReclaimRetain {
			u.policy[v.Spec.PersistentVolume] = corev1.PersistentVolumeReclaimRetain
		}
	}
	u.setGuest(restored...)
}

func (u *gateUser) backUpManagement() {
	u.snapshot = nil
	if c := u.cluster(); c != nil {
		u.snapshot = append(u.snapshot, c)
	}
	for _, m := range u.machineObjects() {
		u.snapshot = append(u.snapshot, &m)
	}
	for _, v := range u.volumeObjects() {
		u.snapshot = append(u.snapshot, &v)
	}
}

func (u *gateUser) rebuild() { u.setManagement(u.snapshot...) }

func (u *gateUser) loseFile() {
	if id, ok := pick(u, listDir(u.home.Machines())); ok {
		file, _ := pick(u, []string{u.identityFile(id), filepath.Join(u.home.Machines(), id, "owner.json")})
		u.must(os.RemoveAll(file))
	}
}

func (u *gateUser) toggleMount() {
	admitted := slices.DeleteFunc(u.machineObjects(), func(m v1.Machine) bool { return m.Status.AdmittedAt == nil })
	if id, ok := pick(u, listDir(u.hidden)); ok {
		u.mount(id)
	} else if m, ok := pick(u, admitted); ok && u.gate.Disk.Exists(m.Spec.ID) {
		u.must(os.Rename(filepath.Join(u.home.Machines(), m.Spec.ID), filepath.Join(u.hidden, m.Spec.ID)))
	}
}

// mount covers what was written in the meantime, which must be no machine's data.
func (u *gateUser) mount(id string) {
	dir := filepath.Join(u.home.Machines(), id)
	if names, _ := u.gate.Disk.Volumes(id); len(names) > 0 {
		u.t.Fatalf("machine %s went on without its directory, and has %q", id, names)
	}
	u.must(os.RemoveAll(dir))
	u.must(os.Rename(filepath.Join(u.hidden, id), dir))
}

func listDir(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func init() {
	_ = flag.Set("rapid.seed", "1") // The command line, read later, overrides it.
}
