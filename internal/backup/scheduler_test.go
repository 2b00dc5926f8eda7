package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// fixture is a Manager with real directories, an API in memory, and a clock that the test sets.
type fixture struct {
	*Manager
	t   *testing.T
	now time.Time
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)}
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{v1.AddToScheme, corev1.AddToScheme, rbacv1.AddToScheme} {
		f.check(add(scheme))
	}
	api := fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&v1.Cluster{}, &v1.Backup{}).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, options ...client.CreateOption) error {
			o.SetUID(types.UID(randomid.New()))
			o.SetCreationTimestamp(metav1.NewTime(f.now))
			return c.Create(ctx, o, options...)
		},
	}).Build()
	identity := func(context.Context) ([]byte, []byte, error) { return []byte("{}"), []byte("{}"), nil }
	f.Manager = New(Config{
		Clock: clock.RealClock{}, Management: &management.Client{Client: api, APIReader: api},
		Platform: OutsideCluster(home.Home(t.TempDir()), identity), ServiceID: "serviceaaa",
	})
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) cluster(policy v1.BackupPolicy) *v1.Cluster {
	c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "dev"}}
	f.check(f.Management.Create(f.t.Context(), c))
	c.Status = v1.ClusterStatus{ID: "clusteraaa", Accepted: &v1.ClusterSpec{Backups: policy}}
	f.check(f.Management.Status().Update(f.t.Context(), c))
	return c
}

// stored adds a scheduled backup of the cluster, and its file.
func (f *fixture) stored(name string, where userapi.BackupStore) *v1.Backup {
	f.now = f.now.Add(time.Second)
	b := newBackup(client.ObjectKey{Namespace: "shop", Name: "dev"}, name, v1.BackupSchedule)
	f.check(f.Management.Create(f.t.Context(), b))
	b.Status = v1.BackupStatus{Store: store.ID(where), ClusterID: "clusteraaa", Size: 10, Taken: new(metav1.NewMicroTime(f.now))}
	condition.Set(&b.Status.Conditions, 1, "stored")
	f.check(f.Management.Status().Update(f.t.Context(), b))
	to, err := f.openStore(where)
	f.check(err)
	f.check(to.Put(f.t.Context(), fileOf(b).String(), func(io.Writer) error { return nil }))
	return b
}

func (f *fixture) wantCount(reason v1.BackupReason, want int) {
	f.t.Helper()
	var all v1.BackupList
	f.check(f.Management.List(f.t.Context(), &all))
	if got := slices.DeleteFunc(all.Items, func(b v1.Backup) bool { return b.Spec.Reason != reason }); len(got) != want {
		f.t.Fatalf("at %v there are %d backups with the reason %s, want %d", f.now, len(got), reason, want)
	}
}

// advanceCluster advances the time and reconciles the cluster's schedule.
func (f *fixture) advanceCluster(after time.Duration) {
	f.t.Helper()
	f.now = f.now.Add(after)
	_, err := f.scheduleCluster(f.t.Context(), client.ObjectKey{Namespace: "shop", Name: "dev"}, f.now)
	f.check(err)
}

func (f *fixture) advanceManagement(after time.Duration) {
	f.t.Helper()
	f.now = f.now.Add(after)
	_, err := f.scheduleManagement(f.t.Context(), ManagementRequest.NamespacedName, f.now)
	f.check(err)
}

// unmount replaces a directory with an empty mount point, until mount is called.
func (f *fixture) unmount(dir string) (mount func()) {
	f.check(os.Rename(dir, dir+".away"))
	f.check(os.Mkdir(dir, 0o755))
	return func() {
		f.check(os.Remove(dir)) // It fails if anything was written there.
		f.check(os.Rename(dir+".away", dir))
	}
}

func (f *fixture) tryStore(where userapi.BackupStore) error {
	to, err := f.storeOf(f.t.Context(), &v1.Backup{Status: v1.BackupStatus{Store: store.ID(where)}})
	if err != nil {
		return err
	}
	return store.Probe(f.t.Context(), to)
}

func (f *fixture) wantUnreachable(err error) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), "mount it") {
		f.t.Fatalf("with the store not mounted: %v", err)
	}
}

func TestAClusterIsBackedUpDailyUnlessThatIsOff(t *testing.T) {
	for text, want := range map[string]int{"": 2, v1.BackupsOff: 0} {
		f := newFixture(t)
		f.cluster(v1.BackupPolicy{Schedule: text})
		for range 49 {
			f.advanceCluster(time.Hour)
		}
		f.wantCount(v1.BackupSchedule, want)
	}
}

func TestAStoppedClusterIsBackedUpOnce(t *testing.T) {
	for name, c := range map[string]struct {
		replicas int32
		want     int
	}{"one that has run": {1, 1}, "one that never ran": {0, 0}} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			cluster := f.cluster(v1.BackupPolicy{})
			cluster.Status.Stopped, cluster.Status.Replicas = true, c.replicas
			cluster.Status.Operations = []v1.Operation{{Type: v1.OperationStop, Outcome: v1.OutcomeSucceeded, Finished: new(metav1.NewTime(f.now))}}
			f.check(f.Management.Status().Update(t.Context(), cluster))
			for range 96 {
				f.advanceCluster(time.Hour)
			}
			f.wantCount(v1.BackupSchedule, c.want)
		})
	}
}

func TestTheManagementDataIsBackedUpHourly(t *testing.T) {
	f := newFixture(t)
	for range 13 {
		f.advanceManagement(10 * time.Minute)
	}
	f.wantCount(v1.BackupSchedule, 2)
	f.wantCount(v1.BackupChange, 1)

	_, err := f.ChangeSettings(t.Context(), userapi.BackupChange{Management: &userapi.BackupPolicy{Schedule: v1.BackupsOff}})
	f.check(err)
	f.cluster(v1.BackupPolicy{})
	f.advanceManagement(time.Hour)
	f.advanceManagement(time.Hour)
	f.wantCount(v1.BackupSchedule, 2)
	f.wantCount(v1.BackupChange, 1)
}

func TestEachBurstOfChangesTriggersOneBackup(t *testing.T) {
	f := newFixture(t)
	f.check(f.Management.Create(t.Context(), &v1.Project{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
	f.advanceManagement(0)
	f.advanceManagement(changeDelay)
	f.wantCount(v1.BackupChange, 1)
	for i, kind := range []client.Object{&v1.FirewallRule{}, &v1.Machine{}, &rbacv1.RoleBinding{}, &corev1.Secret{Type: settingsType}} {
		for n := range 10 {
			o := kind.DeepCopyObject().(client.Object)
			o.SetName(fmt.Sprint("new-", n))
			o.SetNamespace("shop")
			if i == 3 {
				o.SetNamespace(v1.SystemNamespace)
			}
			f.check(f.Management.Create(t.Context(), o))
			f.advanceManagement(time.Second)
		}
		f.wantCount(v1.BackupChange, i+1)
		f.Manager = New(Config{Clock: clock.RealClock{}, Management: f.Management, Platform: f.Platform, ServiceID: f.ServiceID}) // A restart forgets no change.
		f.advanceManagement(0)
		f.advanceManagement(changeSpacing)
		f.wantCount(v1.BackupChange, i+2)
	}
	f.advanceManagement(time.Minute)
	f.advanceManagement(time.Minute)
	f.wantCount(v1.BackupChange, 5)
}

func TestAStoreThatIsNotMountedFailsAndIsNotPruned(t *testing.T) {
	f, nas := newFixture(t), userapi.BackupStore{Location: filepath.Join(t.TempDir(), "nas")}
	_, err := f.ChangeSettings(t.Context(), userapi.BackupChange{Store: &nas})
	f.check(err)
	f.cluster(v1.BackupPolicy{Keep: 1})
	lost := f.stored("lost", nas)
	f.stored("older", nas)
	f.stored("newer", nas)
	f.check(os.Remove(filepath.Join(nas.Location, fileOf(lost).String())))

	mount := f.unmount(nas.Location)
	f.wantUnreachable(f.tryStore(nas))
	_, err = f.ChangeSettings(t.Context(), userapi.BackupChange{Store: &nas})
	f.wantUnreachable(err)
	f.advanceCluster(0)
	f.wantCount(v1.BackupSchedule, 3)

	mount()
	f.check(f.tryStore(nas))
	f.advanceCluster(0)
	f.wantCount(v1.BackupSchedule, 2)
	f.check(f.Management.Get(t.Context(), client.ObjectKeyFromObject(lost), lost))
}

func TestAStoreFromFormat1IsMarkedOnlyWhileMounted(t *testing.T) {
	for _, withBackup := range []bool{true, false} {
		f, nas := newFixture(t), userapi.BackupStore{Location: filepath.Join(t.TempDir(), "nas")}
		f.check(store.Directory{Dir: nas.Location}.Create())
		s, err := f.updateSettings(t.Context(), func(*settings) error { return nil })
		f.check(err)
		s.secret.Data[settingsField] = fmt.Appendf(nil, `{"format":1,"stores":[{"location":%q}]}`, nas.Location)
		f.check(f.Management.Update(t.Context(), &s.secret))
		if withBackup {
			f.stored("old", nas)
		}
		for range 2 { // Before it has its marker, and after.
			mount := f.unmount(nas.Location)
			f.wantUnreachable(f.tryStore(nas))
			mount()
			f.check(f.tryStore(nas))
		}
		if s, err := f.readSettings(t.Context()); err != nil || s.Format != 2 || s.Markers[store.ID(nas)] == "" {
			t.Errorf("the settings have format %d and the markers %v: %v", s.Format, s.Markers, err)
		}
	}
}

func TestADeletedClustersDefaultBackupsExpire(t *testing.T) {
	f := newFixture(t)
	c := f.cluster(v1.BackupPolicy{})
	b := f.stored("daily", userapi.BackupStore{})
	f.check(f.ExpireAutomatic(t.Context(), c))
	f.check(f.Management.Get(t.Context(), client.ObjectKeyFromObject(b), b))
	if b.Status.Expires == nil || time.Until(b.Status.Expires.Time).Round(time.Hour) != 7*24*time.Hour || b.QuotaSize() != 0 {
		t.Fatalf("it expires at %v, and counts with %d bytes", b.Status.Expires, b.QuotaSize())
	}
	for _, left := range []int{1, 0} {
		_, err := f.ReconcileExpiry(t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Name: "shop"}})
		f.check(err)
		f.wantCount(v1.BackupSchedule, left)
		if left > 0 {
			b.Status.Expires = new(metav1.NewTime(f.now))
			f.check(f.Management.Status().Update(t.Context(), b))
		}
	}
}

func TestADeletionWaitsForItsLastBackupOnlyForAWhile(t *testing.T) {
	f := newFixture(t)
	c := f.cluster(v1.BackupPolicy{})
	c.Status.Replicas, c.DeletionTimestamp = 1, new(metav1.NewTime(f.now))
	waits := func(after time.Duration, want bool) {
		t.Helper()
		if state, err := f.EnsureLast(t.Context(), c, f.now.Add(after)); err != nil || state.Done || state.Stalled == want {
			t.Fatalf("after %v: %+v: %v", after, state, err)
		}
	}
	waits(0, true)
	b, err := f.Ensure(t.Context(), c, "dev-last-clusteraaa", v1.BackupDeletion)
	f.check(err)
	setExpiry(b) // The copy is under way.
	f.check(f.Management.Status().Update(t.Context(), b))
	waits(time.Minute, true)
	f.wantCount(v1.BackupDeletion, 1)
	waits(lastBackupTimeout+time.Second, false)
	f.wantCount(v1.BackupDeletion, 0)
}

func TestOnlyADeletionEscapesTheQuota(t *testing.T) {
	c := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "dev"}}
	c.Status = v1.ClusterStatus{ID: "id", Endpoint: "https://example.test", Accepted: &v1.ClusterSpec{}}
	last := newBackup(client.ObjectKeyFromObject(c), "dev-last-id", v1.BackupDeletion)
	other := newBackup(client.ObjectKeyFromObject(c), "other", v1.BackupDeletion)
	if checkState(last, c) == nil {
		t.Error("a cluster that is not being deleted gets a last backup")
	}
	c.DeletionTimestamp = new(metav1.Now())
	if checkState(last, c) != nil || checkState(other, c) == nil {
		t.Error("a cluster that is being deleted does not get exactly one last backup")
	}
}

func TestADownStoresThePendingChange(t *testing.T) {
	f := newFixture(t)
	down := func(want int) {
		t.Helper()
		f.check(f.BackUpPendingChange(t.Context(), f.now, func() {}))
		f.wantCount(v1.BackupChange, want)
		all, err := f.list(t.Context(), ManagementRequest.NamespacedName)
		f.check(err)
		for _, b := range all {
			if _, err := f.Verify(t.Context(), &b); err != nil || !schedule.Stored(&b) {
				t.Fatalf("%s is not stored: %v", b.Name, err)
			}
		}
	}
	f.advanceManagement(0)
	f.advanceManagement(changeDelay)
	down(1) // The backup was requested but not yet taken.
	down(1)
	c := f.cluster(v1.BackupPolicy{}) // In the same second as that backup.
	down(2)

	_, err := f.ChangeSettings(t.Context(), userapi.BackupChange{Management: &userapi.BackupPolicy{Schedule: v1.BackupsOff}})
	f.check(err)
	f.advanceManagement(0)
	f.check(f.Management.Delete(t.Context(), c))
	down(2)
}

func TestABackupThatIsDeletedEarlyPostsAnEvent(t *testing.T) {
	f := newFixture(t)
	spec := v1.ProjectSpec{Quota: v1.Quota{BackupSpace: new(resource.MustParse("20Gi"))}}
	f.check(f.Management.Create(t.Context(), &v1.Project{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: spec}))
	for name, size := range map[string]int64{"larger-than-any-disk": 1 << 60, "newer": 10} {
		b := f.stored(name, userapi.BackupStore{})
		b.Status.Size, b.Status.Expires = size, new(metav1.NewTime(time.Now().Add(time.Hour)))
		b.Status.Taken = new(metav1.NewMicroTime(f.now.Add(-time.Duration(size))))
		f.check(f.Management.Status().Update(t.Context(), b))
	}
	_, err := f.ReconcileExpiry(t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Name: "shop"}})
	var events corev1.EventList
	f.check(errors.Join(err, f.Management.List(t.Context(), &events, client.InNamespace("shop"))))
	f.wantCount(v1.BackupSchedule, 1)
	if all := events.Items; len(all) != 1 || all[0].Type != corev1.EventTypeWarning ||
		all[0].Reason != "BackupDeletedEarly" || all[0].InvolvedObject.Name != "larger-than-any-disk" {
		t.Errorf("the Events are %+v", all)
	}
}
