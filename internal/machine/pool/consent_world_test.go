package pool

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/utils/clock"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/machine"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// gateWorld is a service with the real scaling, machine reconciler, gc and gate, on a real directory.
// The two APIs are in memory, and no sandbox starts, since there is no router.
type gateWorld struct {
	t   *rapid.T
	ctx context.Context

	home      home.Home
	scheme    *runtime.Scheme
	records   *management.Client
	gate      *volume.Manager
	scaler    *Reconciler
	machines  *machine.Reconciler
	collector *gc.Collector

	guest *clusterclient.Client
	dead  bool // the control plane does not answer
}

const gateService, gateCluster = "serviceaaa", "clusteraaa"

var devKey = client.ObjectKey{Namespace: v1.DefaultProject, Name: "dev"}

// noPlanes keeps gc to the home, away from the links and cgroups of the host.
type noPlanes struct{ gc.Planes }

func (noPlanes) IDs(context.Context) ([]string, error) { return nil, nil }

func newGateWorld(t *rapid.T, dir string) *gateWorld {
	w := &gateWorld{t: t, ctx: t.Context(), home: home.Home(dir), scheme: runtime.NewScheme(), records: &management.Client{}}
	w.must(errors.Join(v1.AddToScheme(w.scheme), corev1.AddToScheme(w.scheme)))
	host, guests := &local.Host{Home: w.home, Network: netip.MustParsePrefix("10.214.0.0/16"), Artifacts: &artifacts.Manager{}}, &clusterclient.Pool{}
	w.gate = &volume.Manager{Management: w.records, ClusterClients: guests, Disk: host.MachineDirs(), ListPVs: w.ask}
	w.scaler = New(Config{Management: w.records, Volumes: w.gate, EnsureRouter: func(context.Context, string, netip.Prefix) error { return nil }})
	w.machines = machine.New(machine.Config{Management: w.records, Driver: local.Driver{Host: host}, ClusterClients: guests, Volumes: w.gate, Clock: clock.RealClock{}, NewToken: func(expires time.Time) jointoken.Token {
		return jointoken.New(gateService, "10.214.0.1:7443", jointoken.Pin{}, expires)
	}})
	w.collector = gc.New(gc.Config{
		Home: w.home, ServiceID: gateService, Management: w.records, ClusterClients: guests, Volumes: w.gate,
		Planes: noPlanes{}, SyncEdge: func(context.Context) error { return nil },
	})
	spec := v1.ClusterSpec{Nodes: 2}
	w.setManagement(&v1.Cluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: devKey.Namespace, Name: devKey.Name, UID: "dev", Finalizers: []string{v1.Finalizer}},
		Spec:       spec,
		Status:     v1.ClusterStatus{ID: gateCluster, Accepted: &spec, Network: v1.Ranges{NodeRange: "10.214.1.0/24", PodRange: "10.244.0.0/16", ServiceRange: "10.96.0.0/16"}},
	})
	w.setGuest()
	return w
}

func (w *gateWorld) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *gateWorld) write(path, text string) {
	w.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

type indexer struct{ *fake.ClientBuilder }

func (i indexer) IndexField(_ context.Context, o client.Object, field string, extract client.IndexerFunc) error {
	i.WithIndex(o, field, extract)
	return nil
}

func (w *gateWorld) api(objects []client.Object) *fake.ClientBuilder {
	b := fake.NewClientBuilder().WithScheme(w.scheme).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, api client.WithWatch, o client.Object, options ...client.CreateOption) error {
			o.SetUID(uuid.NewUUID())
			o.SetCreationTimestamp(metav1.Now())
			return api.Create(ctx, o, options...)
		},
	})
	for _, o := range objects {
		b.WithObjects(o.DeepCopyObject().(client.Object))
	}
	return b
}

func (w *gateWorld) setManagement(objects ...client.Object) {
	b := w.api(objects).WithStatusSubresource(&v1.Cluster{}, &v1.Machine{})
	w.must(management.Index(w.ctx, indexer{b}))
	api := b.Build()
	w.records.Client, w.records.APIReader = api, api
}

func (w *gateWorld) setGuest(objects ...client.Object) {
	api := w.api(objects).Build()
	w.guest = &clusterclient.Client{Client: api, APIReader: api}
}

func (w *gateWorld) ask(context.Context, *v1.Cluster) ([]corev1.PersistentVolume, error) {
	if w.dead {
		return nil, errors.New("no answer")
	}
	return w.persistentVolumes(), nil
}

func (w *gateWorld) persistentVolumes() []corev1.PersistentVolume {
	var list corev1.PersistentVolumeList
	w.must(w.guest.List(w.ctx, &list))
	return list.Items
}

// cluster is nil once it is gone.
func (w *gateWorld) cluster() *v1.Cluster {
	c := &v1.Cluster{}
	if err := w.records.Get(w.ctx, devKey, c); err != nil {
		w.must(client.IgnoreNotFound(err))
		return nil
	}
	return c
}

func (w *gateWorld) machineObjects() []v1.Machine {
	all, err := w.records.Machines(w.ctx, gateCluster)
	w.must(err)
	return all
}

func (w *gateWorld) volumeObjects() []v1.Volume {
	var list v1.VolumeList
	w.must(w.records.List(w.ctx, &list))
	return list.Items
}

// serves reports whether the cluster's own API can be used.
func (w *gateWorld) serves() bool {
	c := w.cluster()
	return c != nil && c.DeletionTimestamp == nil && !c.Status.Stopped && !w.dead
}

// reconcileCluster is the part of a Cluster's reconciliation that concerns machines and volumes.
func (w *gateWorld) reconcileCluster() {
	c := w.cluster()
	if c == nil {
		return
	}
	machines := w.machineObjects()
	if c.DeletionTimestamp != nil {
		if w.scaler.RemoveAll(w.ctx, c) == nil {
			c.Finalizers = nil
			w.must(w.records.Update(w.ctx, c))
		}
		return
	}
	w.must(w.scaler.ExpireConsent(w.ctx, c))
	c.Status.Accepted, c.Status.AcceptedGeneration = c.Spec.DeepCopy(), c.Generation
	w.must(w.records.Status().Update(w.ctx, c))
	if c.Status.Stopped {
		return
	}
	_, err := w.scaler.scale(w.ctx, c, machines)
	w.must(err)
	if !w.dead {
		w.must(w.gate.Sync(w.ctx, c, w.guest, machines))
	}
}

// reconcileMachines also plays the agents, which enrol, and the drain, which has nothing to do.
func (w *gateWorld) reconcileMachines() {
	for _, m := range w.machineObjects() {
		if m.DeletionTimestamp != nil && w.gate.Disk.Exists(m.Spec.ID) {
			w.must(w.records.DeleteMachine(w.ctx, &m, true))
		}
		key := client.ObjectKeyFromObject(&m)
		_, err := w.machines.Reconcile(w.ctx, reconcile.Request{NamespacedName: key})
		w.must(err)
		if _, err := os.Stat(filepath.Join(w.home.Machines(), m.Spec.ID, "root", state.Dir("/var/lib/wetdock").Token())); err == nil && w.records.Get(w.ctx, key, &m) == nil {
			w.write(w.identityFile(m.Spec.ID), "{}")
			m.Status.AdmittedAt = new(metav1.Now())
			w.must(w.records.Status().Update(w.ctx, &m))
		}
	}
}

func (w *gateWorld) identityFile(id string) string {
	return filepath.Join(w.home.Machines(), id, "root/var/lib/wetdock/machine.json")
}

func (w *gateWorld) reconcileVolumes() {
	for _, v := range w.volumeObjects() {
		_, err := w.gate.Reconcile(w.ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&v)})
		w.must(err)
	}
}

func (w *gateWorld) collect() {
	_, err := w.collector.Collect(w.ctx, gc.Options{Doubtful: true})
	w.must(err)
}

func (w *gateWorld) settle() {
	for range 3 {
		w.reconcileCluster()
		w.reconcileMachines()
		w.collect()
		w.reconcileVolumes()
	}
}
