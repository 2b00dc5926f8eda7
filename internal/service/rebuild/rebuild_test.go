//go:build linux

package rebuild

import (
	"encoding/binary"
	"errors"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/gateway"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	devID          = "clusteraaa"
	backupRevision = 1000
	revokedRole    = roleBindings + "default/ann"
	revokedLogin   = systemSecrets + "login-ann"
	laterRule      = firewallRules + "default/deny"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// fixture is a home in which the cluster dev runs, and a backup of its management data.
type fixture struct {
	Host
	t        *testing.T
	backedUp objects
	keys     plane.Keys // as dev last ran
	spec     plane.Spec
}

func newFixture(t *testing.T) *fixture {
	w := &fixture{t: t, keys: must(plane.NewKeys(devID, time.Now())), backedUp: objects{}}
	w.Host = Host{Home: home.Home(t.TempDir()), ServiceID: "serviceaaa", Encryption: must(plane.NewKeys("serviceaaa",
		time.Now())).Encryption}
	w.spec = plane.Spec{ID: devID, ServiceRange: netip.MustParsePrefix("10.96.0.0/16"), Binaries: map[string]binaries.File{}}
	for _, name := range []string{plane.Etcd, agentapi.FileWetdock, plane.APIServer, plane.ControllerManager, plane.Scheduler} {
		w.spec.Binaries[name] = binaries.File{Name: name}
	}
	w.run("1.33.4")
	w.writeEtcd(devID, 1, objects{nodes + "bob": []byte(`{"apiVersion": "v1", "kind": "Node", "metadata": {"labels": {"kubernetes.io/arch": "arm64"}}}`)})
	for _, name := range []string{v1.SystemNamespace, "default"} {
		w.backedUp[namespaces+name] = []byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "first"}}`)
	}
	w.backedUp[revokedRole] = []byte(`{"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding"}`)
	w.ok(w.backedUp.setSecret(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: "login-ann"},
	}, w.Encryption[0]))
	w.ok(w.backedUp.setSecret(must(management.KeysSecret(devID, w.keys)), w.Encryption[0]))
	w.editDev(func(*v1.Cluster) {})
	return w
}

func (w *fixture) ok(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *fixture) editDev(edit func(*v1.Cluster)) *v1.Cluster {
	c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "dev"}, Spec: v1.ClusterSpec{Version: "1.33"}}
	c.SetGroupVersionKind(v1.GroupVersion.WithKind("Cluster"))
	edit(c)
	c.Status.ID, c.Status.Version, c.Status.Endpoint, c.Status.Accepted = devID, "1.33.4", "https://dev", c.Spec.DeepCopy()
	w.ok(w.backedUp.set(clusters, c))
	return c
}

func (w *fixture) file(name string) string {
	return filepath.Join(w.Home.Planes(), devID, "files", name)
}

// run writes the plane's files as the service does.
func (w *fixture) run(version string) {
	serviceCA := must(pki.NewAuthority("service", time.Now()))
	var err error
	w.spec.ServiceCA = serviceCA.Bundle()
	w.keys, _, err = w.keys.Renew(w.spec, serviceCA, time.Now())
	w.ok(err)
	files := must(plane.Describe(w.spec, w.keys)).Files
	files[plane.VersionFile] = []byte(version + "\n")
	for name, content := range files {
		w.ok(atomicfile.WriteDerived(w.file(name), content, 0o600))
	}
}

func (w *fixture) rotate(serial int64, goal plane.Stage) {
	for changed := true; changed; {
		var err error
		w.keys, changed, err = w.keys.Rotate(devID, plane.Rotation{ID: serial, Stage: goal}, time.Now())
		w.ok(err)
	}
	w.run("1.33.4")
}

// writeEtcd creates a database in etcd's layout.
func (w *fixture) writeEtcd(id string, revision uint64, values objects) (path string) {
	path = filepath.Join(w.etcdDir(id), "member", "snap", "db")
	w.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	db := must(bolt.Open(path, 0o600, &bolt.Options{NoSync: true}))
	w.ok(errors.Join(db.Update(func(tx *bolt.Tx) error {
		writes := must(tx.CreateBucketIfNotExists([]byte("key")))
		for key, value := range values {
			at := append(binary.BigEndian.AppendUint64(nil, revision), "_\x00\x00\x00\x00\x00\x00\x00\x00"...)
			write := protowire.AppendString(protowire.AppendTag(nil, 1, protowire.BytesType), key)
			w.ok(writes.Put(at, protowire.AppendBytes(protowire.AppendTag(write, 5, protowire.BytesType), value)))
			revision++
		}
		return nil
	}), db.Close()))
	return path
}

// restricted returns the management data after a revocation and a new firewall rule.
func (w *fixture) restricted() objects {
	later := maps.Clone(w.backedUp)
	delete(later, revokedRole)
	delete(later, revokedLogin)
	later[laterRule] = []byte(`{"apiVersion": "wetdock.io/v1", "kind": "FirewallRule"}`)
	return later
}

func (w *fixture) tryMerge(rollBack bool) (objects, error) {
	all, _, err := w.merge(w.backedUp, archive.Manifest{Revision: backupRevision, Taken: time.Now().Add(-time.Hour)}, rollBack, time.Now())
	return all, err
}

func (w *fixture) merged() (objects, v1.Cluster) {
	w.t.Helper()
	all, err := w.tryMerge(false)
	w.ok(err)
	return all, must(list[v1.Cluster](all, clusters))[0]
}

func TestRevokedAccessStaysRevoked(t *testing.T) {
	for name, c := range map[string]struct {
		prepare              func(*fixture)
		rollBack, restricted bool
	}{
		"whole management data": {prepare: func(w *fixture) { w.writeEtcd(w.ServiceID, backupRevision, w.restricted()) }, restricted: true},
		"lost management data":  {prepare: func(w *fixture) { w.ok(w.saveSafeguards(w.restricted(), backupRevision)) }, restricted: true},
		"truncated management data": {prepare: func(w *fixture) {
			w.ok(errors.Join(os.Truncate(w.writeEtcd(w.ServiceID, backupRevision, w.restricted()), int64(2*os.Getpagesize())),
				w.saveSafeguards(w.restricted(), backupRevision)))
		}, restricted: true},
		"one damaged Secret": {prepare: func(w *fixture) {
			damaged := maps.Clone(w.backedUp)
			damaged[revokedLogin] = damaged[revokedLogin][:50]
			w.writeEtcd(w.ServiceID, backupRevision, damaged)
			w.ok(w.saveSafeguards(w.restricted(), backupRevision))
		}, restricted: true},
		"older management data": {prepare: func(w *fixture) {
			w.writeEtcd(w.ServiceID, 1, w.restricted())
			w.ok(w.saveSafeguards(w.restricted(), 1))
		}},
		"an etcd that started afresh": {prepare: func(w *fixture) {
			fresh := objects{
				namespaces + v1.SystemNamespace: []byte(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"uid": "second"}}`),
			}
			w.writeEtcd(w.ServiceID, backupRevision, fresh)
			w.ok(w.saveSafeguards(fresh, backupRevision))
		}},
		"a roll-back": {prepare: func(w *fixture) {
			w.writeEtcd(w.ServiceID, backupRevision, w.restricted())
			w.ok(w.saveSafeguards(w.restricted(), backupRevision))
		}, rollBack: true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			c.prepare(w)
			want := w.backedUp
			if c.restricted {
				want = w.restricted()
			}
			all, err := w.tryMerge(c.rollBack)
			if got, want := slices.Sorted(maps.Keys(all)), slices.Sorted(maps.Keys(want)); err != nil || !slices.Equal(got, want) {
				t.Errorf("got %q and %v, want %q", got, err, want)
			}
		})
	}
}

func TestLaterSpecsStay(t *testing.T) {
	w := newFixture(t)
	w.editDev(func(c *v1.Cluster) {
		c.Generation, c.Spec.DeletionProtection, c.Spec.Network.APISourceRanges = 2, true, []string{"192.0.2.0/24"}
	})
	w.ok(w.saveSafeguards(w.backedUp, backupRevision))
	w.editDev(func(c *v1.Cluster) { c.Generation = 1 })
	if _, dev := w.merged(); !dev.Spec.DeletionProtection || dev.Generation != 2 || len(dev.Status.Accepted.Network.APISourceRanges) != 1 {
		t.Errorf("the cluster is %+v", dev)
	}
	w.editDev(func(c *v1.Cluster) { c.UID = "another" })
	if _, dev := w.merged(); dev.Spec.DeletionProtection {
		t.Error("it has the spec of another cluster of its name")
	}
}

func TestAClusterThatIsNewerThanTheBackupStays(t *testing.T) {
	const nodeRange, shop = "10.208.4.0/22", namespaces + "shop"
	for name, c := range map[string]struct {
		deleted, itsRange string // a cluster of the backup that has no data
		want              []string
	}{
		"beside a deleted one":         {"old", "10.208.8.0/22", []string{devID, "deletedaaa"}},
		"with a deleted one's range":   {"old", nodeRange, []string{devID}},
		"with a deleted one's name":    {"dev", "10.208.8.0/22", []string{devID}},
		"in a project that is new too": {want: []string{devID}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t)
			w.ok(os.MkdirAll(filepath.Join(w.Home.Machines(), "firstaaaaa"), 0o700))
			w.spec.Machines = []gateway.Machine{
				{ID: "firstaaaaa", Name: "dev-1", Address: netip.MustParseAddr("10.208.4.2"), PodRange: netip.MustParsePrefix("10.244.0.0/24")},
			}
			w.run("1.33.4")
			dev := w.editDev(func(c *v1.Cluster) { c.UID, c.Spec.Nodes, c.Status.Network.NodeRange = "later", 1, nodeRange })
			w.backedUp.dropCluster(dev)
			dev.Namespace = "shop"
			balancer := &v1.LoadBalancer{
				ObjectMeta: management.ChildMeta(dev, "db"), Spec: v1.LoadBalancerSpec{ClusterID: devID, Type: v1.Internal},
			}
			later := maps.Clone(w.backedUp)
			later[shop], later[projects+"shop"], later[pools+"lan"] = later[namespaces+"default"], []byte("{}"), []byte("{}")
			later[roleBindings+"shop/bob"] = later[revokedRole]
			w.ok(errors.Join(later.set(clusters, dev), later.set(loadBalancers, balancer), w.saveSafeguards(later, backupRevision)))
			if c.deleted != "" {
				old := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: c.deleted}}
				old.Status.ID, old.Status.Network.NodeRange, w.backedUp[shop] = "deletedaaa", c.itsRange, later[shop]
				w.ok(errors.Join(w.backedUp.set(clusters, old),
					w.backedUp.set(loadBalancers, &v1.LoadBalancer{ObjectMeta: management.ChildMeta(old, "released")})))
			}

			all, _ := w.merged()
			var got []string
			for _, found := range must(list[v1.Cluster](all, clusters)) {
				got = append(got, found.Status.ID)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("the clusters are %q, want %q", got, c.want)
			}
			for _, key := range []string{shop, projects + "shop", pools + "lan", roleBindings + "shop/bob", machines + "shop/dev.dev-1"} {
				if all[key] == nil {
					t.Errorf("%s is missing", key)
				}
			}
			if found := must(list[v1.LoadBalancer](all, loadBalancers)); len(found) != 1 || found[0].Spec.Type != v1.Internal {
				t.Errorf("the load balancers are %+v", found)
			}
			keys := all.clusterKeys(devID, w.Encryption)
			if _, _, err := keys.Renew(w.spec, w.keys.CA, time.Now()); err != nil ||
				!reflect.DeepEqual(keys.Encryption, w.keys.Encryption) || keys.CA[0] != w.keys.CA[0] {
				t.Errorf("the keys are not the plane's, or cannot be renewed: %v", err)
			}
		})
	}
}

func TestKeysComeFromThePlane(t *testing.T) {
	for _, stage := range []plane.Stage{plane.StageTrust, plane.StageSwitch, plane.StageRetire} {
		w := newFixture(t)
		old := w.keys
		w.editDev(func(c *v1.Cluster) {
			c.Status.Operations = []v1.Operation{{Type: v1.OperationRotate, Outcome: v1.OutcomeRunning}}
		})
		w.rotate(1, stage)
		all, dev := w.merged()
		got := all.clusterKeys(devID, w.Encryption)
		if !reflect.DeepEqual(got.Encryption, w.keys.Encryption) ||
			got.CA[0] != w.keys.CA[0] || got.ServiceAccount[0] != w.keys.ServiceAccount[0] {
			t.Errorf("stage %d: the keys are not the plane's", stage)
		}
		if trusted := strings.Contains(got.CA.Bundle()+got.FrontProxyCA.Bundle(), old.CA[0].Cert); trusted != (stage != plane.StageRetire) {
			t.Errorf("stage %d: the old CA is trusted: %t", stage, trusted)
		}
		if _, _, err := got.Renew(w.spec, old.CA, time.Now()); err != nil || dev.Status.Operation() != nil {
			t.Errorf("stage %d: renewing gives %v, and the open operation is %v", stage, err, dev.Status.Operation())
		}
	}
}

func TestKeysThatWholeManagementDataLacksComeBack(t *testing.T) {
	w := newFixture(t)
	former := w.restricted()
	delete(former, systemSecrets+management.KeysName(devID))
	w.writeEtcd(w.ServiceID, backupRevision, former)
	w.rotate(1, plane.StageRetire)
	if all, _ := w.merged(); !plane.SameKeys(all.clusterKeys(devID, w.Encryption), w.keys) || all[laterRule] == nil {
		t.Error("the plane's keys or the later rule are missing")
	}
}

func TestVersionComesFromThePlane(t *testing.T) {
	w := newFixture(t)
	w.run("1.34.3")
	check := func() {
		t.Helper()
		if _, dev := w.merged(); dev.Status.Version != "1.34.3" || dev.Spec.Version != "1.34.3" || dev.Status.Accepted.Version != "1.34.3" {
			t.Errorf("it runs %s, and its spec says %s", dev.Status.Version, dev.Spec.Version)
		}
	}
	check()
	w.ok(os.Remove(w.file(plane.VersionFile)))
	if _, err := w.tryMerge(false); err == nil || !strings.Contains(err.Error(), w.file(plane.VersionFile)) {
		t.Errorf("with no word on the version, it gives %v", err)
	}
	log := "I0101 05:00:00.1 7 server.go:150] Version: v1.33.4\nI0101 06:00:00.1 9 server.go:150] Version: v1.34.3\n"
	w.ok(atomicfile.WriteDerived(filepath.Join(w.Home.Planes(), devID, "logs", plane.APIServer+".log"), []byte(log), 0o600))
	check()
}

func TestDataWithUnknownKeysHaltsTheRebuild(t *testing.T) {
	w := newFixture(t)
	w.ok(os.Remove(w.file("encryption.json")))
	if _, err := w.tryMerge(false); err == nil || !strings.Contains(err.Error(), "which keys") {
		t.Errorf("got %v", err)
	}
	w.ok(os.RemoveAll(w.etcdDir(devID)))
	w.merged()
}

func TestMachinesAreThoseLastAdmitted(t *testing.T) {
	w := newFixture(t)
	dev := w.editDev(func(c *v1.Cluster) { c.Spec.Nodes = 1 })
	admitted := func(id, name string) gateway.Machine {
		return gateway.Machine{
			ID: id, Name: name, Address: netip.MustParseAddr("10.208.0.2"), PodRange: netip.MustParsePrefix("10.244.0.0/24"),
		}
	}
	for _, id := range []string{"firstaaaaa", "lateraaaaa"} {
		w.ok(os.MkdirAll(filepath.Join(w.Home.Machines(), id), 0o700))
	}
	for _, m := range []gateway.Machine{admitted("firstaaaaa", "dev-1"), admitted("removedaaa", "ann")} {
		w.ok(w.backedUp.set(machines, w.machineOf(dev, m, time.Now())))
	}
	w.spec.Machines = []gateway.Machine{
		admitted("firstaaaaa", "dev-1"), admitted("lateraaaaa", "dev-2"), admitted("joinedaaaa", "bob"), {ID: devID, Router: true},
	}
	w.spec.APISources = []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}
	w.run("1.33.4")

	all, merged := w.merged()
	var got []string
	found := must(list[v1.Machine](all, machines))
	for _, m := range found {
		got = append(got, m.Spec.NodeName+" "+m.Spec.ID+" "+string(m.Spec.Type))
	}
	if want := []string{"bob joinedaaaa Joined", "dev-1 firstaaaaa Local", "dev-2 lateraaaaa Local"}; !slices.Equal(got, want) ||
		found[0].Spec.Architecture != "arm64" {
		t.Errorf("the machines are %q, want %q, the first on arm64", got, want)
	}
	if spec := merged.Status.Accepted; spec.Nodes != 2 || merged.Spec.Nodes != 2 ||
		!slices.Equal(spec.Network.APISourceRanges, []string{"192.0.2.0/24"}) {
		t.Errorf("the spec is %+v", spec)
	}

	w.ok(os.Chtimes(w.file(""), time.Time{}, time.Now().Add(-24*time.Hour)))
	if all, _ = w.merged(); all[machines+"default/dev.bob"] != nil || all[machines+"default/dev.ann"] == nil {
		t.Error("files that are older than the backup decide who is admitted")
	}
}

func TestANodeRangeThatIsNewerThanTheBackupStays(t *testing.T) {
	w := newFixture(t)
	deleted := w.editDev(func(*v1.Cluster) {})
	deleted.Name, deleted.Status.ID, deleted.Status.Network.NodeRange = "gone", "goneaaaaaa", "10.208.8.0/22"
	w.ok(w.backedUp.set(clusters, deleted))
	w.spec.Machines = []gateway.Machine{{ID: devID, Router: true, Address: netip.MustParseAddr("10.208.8.1")}}
	w.run("1.33.4")

	all, merged := w.merged()
	if got := merged.Status.Network.NodeRange; got != "10.208.8.0/22" || all[keyOf(clusters, deleted)] != nil {
		t.Errorf("dev has the range %q, and its former holder must stay deleted", got)
	}
}

func TestLossesAreKnownWithNoService(t *testing.T) {
	w := newFixture(t)
	w.editDev(func(c *v1.Cluster) { c.Spec.DeletionProtection = true })
	nas := userapi.BackupStore{Location: "/mnt/nas"}
	w.ok(w.backedUp.set(backups, &v1.Backup{Status: v1.BackupStatus{Store: nas.ID()}}))
	w.ok(w.backedUp.setSecret(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: "backups"},
		Data:       map[string][]byte{"settings.json": []byte(`{"stores": [{"location": "/mnt/nas"}]}`)},
	}, w.Encryption[0]))
	check := func(when string, want ...string) {
		t.Helper()
		if losses, err := w.Losses(t.Context(), nil); err != nil || !slices.Equal(losses.Names(), want) {
			t.Errorf("%s: got %q and %v, want %q", when, losses.Names(), err, want)
		}
	}
	check("with no data")
	db := w.writeEtcd(w.ServiceID, 1, w.backedUp)
	check("from etcd's file", "dev", "/mnt/nas")
	w.ok(w.saveSafeguards(w.backedUp, backupRevision))
	w.Encryption = nil
	check("without the keys", "dev", "/mnt/nas")
	w.ok(os.WriteFile(db, []byte(strings.Repeat("damage", 1<<14)), 0o600))
	check("with a damaged file", "dev", "/mnt/nas")
}
