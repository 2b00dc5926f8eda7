package gc

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

func TestMain(m *testing.M) { nstest.Main(m) }

// api serves lists of its objects, and records deletions.
type api struct {
	client.Client
	apiState
	afterList func()
	deleted   []string
}

func (a *api) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *corev1.SecretList:
		*list = a.secrets
	case *v1.MachineList:
		*list = a.machines
	case *v1.LoadBalancerList:
		*list = a.balancers
	case *v1.RemovalList:
		*list = a.removals
	case *v1.ClusterList:
		*list = a.clusters
		if a.afterList != nil {
			a.afterList()
		}
	}
	return nil
}

func (a *api) Delete(_ context.Context, o client.Object, _ ...client.DeleteOption) error {
	a.deleted = append(a.deleted, o.GetName())
	return nil
}

type fixture struct {
	*testing.T
	*Collector
	*api
}

const etcdFile = "/data/etcd/member/snap/db"

// newFixture has management data, and the cluster clusteraaa with the machine machineaaa.
func newFixture(t *testing.T) fixture {
	w := fixture{T: t, api: &api{}}
	w.Collector = New(Config{
		Home: home.Home(t.TempDir()), ServiceID: randomid.New(),
		Management: &management.Client{Client: &api{}, APIReader: w.api}, ClusterClients: &clusterclient.Pool{},
		SyncEdge: func(context.Context) error { return nil }, Started: time.Now().Add(time.Hour),
	})
	w.Volumes = &volume.Manager{Management: w.Management, Disk: ondisk.Machines(w.Home.Machines())}
	w.Management.Client = deleter{w.Management.Client, w.api}
	w.clusters.Items = []v1.Cluster{{Status: v1.ClusterStatus{ID: "clusteraaa", Images: []v1.Image{{SHA256: strings.Repeat("a", 64)}}}}}
	w.machines.Items = []v1.Machine{{Spec: v1.MachineSpec{ID: "machineaaa"}}}
	w.addKeys("clusteraaa")
	w.createFiles("planes/"+w.ServiceID+etcdFile, "planes/clusteraaa"+etcdFile,
		"machines/machineaaa/root/x", "images/clusteraaa/"+strings.Repeat("a", 64)+".tar")
	return w
}

// deleter is a cache that is still empty.
type deleter struct {
	client.Client
	api *api
}

func (d deleter) Delete(ctx context.Context, o client.Object, _ ...client.DeleteOption) error {
	return d.api.Delete(ctx, o)
}

func (w fixture) addKeys(id string) {
	w.secrets.Items = append(w.secrets.Items, corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: v1.SystemNamespace, Name: management.KeysName(id), Labels: map[string]string{v1.ClusterIDLabel: id},
	}})
}

func (w fixture) createFiles(files ...string) {
	for _, file := range files {
		path := filepath.Join(string(w.Home), file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("x"), 0o600)); err != nil {
			w.Fatal(err)
		}
	}
}

// expect runs a collection and checks the listed names. A + marks a resource that was removed.
func (w fixture) expect(o Options, want ...string) {
	w.Helper()
	orphans, err := w.Collect(w.Context(), o)
	var got []string
	for _, orphan := range orphans {
		got = append(got, map[bool]string{true: "+"}[orphan.Removed]+strings.TrimPrefix(orphan.Name, string(w.Home)+"/"))
	}
	if err != nil || !slices.Equal(got, want) {
		w.Errorf("with %+v: got %q, %v; want %q", o, got, err, want)
	}
}

func TestOnlyWhatIsMarkedAndHasNoOwnerGoes(t *testing.T) {
	w := newFixture(t)
	w.createFiles("planes/notes.txt", "machines/my-backup/x", "routers/aaaaaaaaaa", ".bashrc.1", "images/clusteraaa/mine.tar")
	ours := "wd" + w.ServiceID + "001"
	if out, err := exec.Command("sh", "-ec",
		"for l in wdotherother001 wd"+w.ServiceID+"lb "+ours+"; do ip link add $l type bridge; done").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	w.createFiles("planes/strippedaa"+etcdFile, "machines/machinebbb/root/x", "images/clusteraaa/upload-1", ".keys.json.123")
	w.addKeys("strippedaa")
	w.removals.Items = []v1.Removal{
		{ObjectMeta: metav1.ObjectMeta{Name: "waiting", CreationTimestamp: metav1.NewTime(time.Now().AddDate(0, -11, 0))}},
		{ObjectMeta: metav1.ObjectMeta{Name: "expired", CreationTimestamp: metav1.NewTime(time.Now().AddDate(-2, 0, 0))}},
	}
	w.balancers.Items = []v1.LoadBalancer{
		{ObjectMeta: metav1.ObjectMeta{Name: "open"}, Spec: v1.LoadBalancerSpec{ClusterID: "clusteraaa", Address: "192.0.2.1"}},
		{ObjectMeta: metav1.ObjectMeta{Name: "stale"}, Spec: v1.LoadBalancerSpec{ClusterID: "strippedaa"}},
	}
	all := []string{
		ours, "machines/machinebbb", "planes/strippedaa", "stale", "wetdock-system/keys-strippedaa",
		"expired", ".keys.json.123", "images/clusteraaa/upload-1",
	}
	w.expect(Options{DryRun: true}, all...)
	w.expect(Options{}, strings.Fields("+"+strings.Join(all, " +"))...)
	if !slices.Equal(w.deleted, []string{"stale", "keys-strippedaa", "expired"}) {
		t.Errorf("deleted %q", w.deleted)
	}
	w.secrets.Items, w.balancers.Items, w.removals.Items = w.secrets.Items[:1], w.balancers.Items[:1], nil
	w.expect(Options{})
}

func TestWhatIsStillBeingMadeStays(t *testing.T) {
	w := newFixture(t)
	w.Started = time.Now().Add(-time.Hour)
	w.createFiles("images/clusteraaa/upload-1", "machines/strippedaa/root/x")
	_, done := w.Management.TrackWork(t.Context(), "strippedaa")
	w.afterList = func() { w.createFiles("planes/newcluster" + etcdFile) } // Created just too late for this collection to see.
	w.expect(Options{})

	done()
	w.clusters.Items = append(w.clusters.Items, v1.Cluster{Status: v1.ClusterStatus{ID: "newcluster"}})
	w.expect(Options{}, "+machines/strippedaa")
}

func TestUnknownDataNeedsConfirmation(t *testing.T) {
	w := newFixture(t)
	w.createFiles("planes/strangeraa"+etcdFile, "machines/machinebbb/root/x", "routers/emptyshell/x")
	w.expect(Options{}, "machines/machinebbb", "+routers/emptyshell", "planes/strangeraa")
	w.expect(Options{Doubtful: true}, "+machines/machinebbb", "+planes/strangeraa")
}

func TestLostManagementDataRemovesNothing(t *testing.T) {
	for name, lose := range map[string]func(fixture) error{
		"empty":     func(w fixture) error { w.apiState = apiState{}; return nil },
		"missing":   func(w fixture) error { return os.RemoveAll(w.Home.PlaneData(w.ServiceID)) },
		"truncated": func(w fixture) error { return os.Truncate(filepath.Join(w.Home.Planes(), w.ServiceID, etcdFile), 0) },
	} {
		w := newFixture(t)
		if err := lose(w); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Collect(t.Context(), Options{Doubtful: true}); !errors.Is(err, ErrLost) ||
			!holdsData(w.Home, "clusteraaa") || home.IDsIn(w.Home.Machines()) == nil {
			t.Errorf("%s: got %v, or data is gone", name, err)
		}
	}
}

func TestADeletionThatEndsMeanwhileIsNoLoss(t *testing.T) {
	w := newFixture(t)
	w.apiState = apiState{}
	w.afterList = func() { os.RemoveAll(filepath.Join(w.Home.Planes(), "clusteraaa")) }
	if err := w.Check(t.Context()); err != nil {
		t.Error(err)
	}
}

type namespaces struct{ ids []string }

func (n *namespaces) IDs(context.Context) ([]string, error) { return slices.Clone(n.ids), nil }

func (n *namespaces) Remove(_ context.Context, id string) error {
	n.ids = slices.DeleteFunc(n.ids, func(have string) bool { return have == id })
	return nil
}

func TestAnInstallationsNamespacesGoOnlyIfTheirClusterWasKnown(t *testing.T) {
	w := newFixture(t)
	w.Home, w.Planes = home.Home(t.TempDir()), &namespaces{[]string{"clusteraaa", "strippedaa", "strangeraa"}}
	w.addKeys("strippedaa")
	w.expect(Options{}, "+wetdock-plane-strippedaa", "wetdock-plane-strangeraa", "+wetdock-system/keys-strippedaa")
	w.apiState = apiState{}
	w.expect(Options{}, "wetdock-plane-clusteraaa", "wetdock-plane-strangeraa")
	w.expect(Options{Doubtful: true}, "+wetdock-plane-clusteraaa", "+wetdock-plane-strangeraa")
}

func TestManagementDataThatWentWithAllPlanesIsMissed(t *testing.T) {
	w := newFixture(t)
	if err := errors.Join(os.RemoveAll(w.Home.Machines()), w.Check(t.Context()), os.RemoveAll(w.Home.Planes())); err != nil {
		t.Fatal(err)
	}
	if err := CheckHome(w.Home, w.ServiceID); !errors.Is(err, ErrLost) {
		t.Errorf("with planes/ not mounted: %v", err)
	}
}
