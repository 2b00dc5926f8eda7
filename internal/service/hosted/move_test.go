package hosted

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/bootstrap"
	"github.com/wetdock/wetdock/internal/service/install"
	"github.com/wetdock/wetdock/internal/service/rebuild"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/service/single"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
	"github.com/wetdock/wetdock/test/rig"
)

func succeed(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestMain(m *testing.M) { nstest.Main(m) }

// bareInstallation is an installation's objects in an API server, with no pods.
type bareInstallation struct {
	admin client.Client
	// own has the service's rights.
	own *management.Client
	id  identity
}

func newBareInstallation(t *testing.T) (i bareInstallation) {
	config, _ := rig.BareAPIServer(t, "--allow-privileged", "--authorization-mode=RBAC")
	config.QPS = -1
	asService := rest.CopyConfig(config)
	asService.Impersonate.UserName = "system:serviceaccount:" + installation.Namespace + ":" + installation.ServiceAccount
	admin, errAdmin := client.New(config, client.Options{Scheme: management.Scheme()})
	own, errOwn := client.New(asService, client.Options{Scheme: management.Scheme()})
	objects, err := install.Install(install.Defaults())
	succeed(t, errAdmin, errOwn, err)
	succeed(t, install.Apply(t.Context(), admin, objects))
	i = bareInstallation{admin: admin, own: &management.Client{Client: own, APIReader: own}}
	rig.Poll(t, func() (err error) {
		i.id, err = openIdentity(t.Context(), admin, settings.Options{Network: "10.208.0.0/13"})
		return err
	})
	i.id, err = i.id.save(t.Context(), admin)
	succeed(t, err, bootstrap.EnsureDefaultProject(t.Context(), admin))
	return i
}

// backUp makes a backup of the management data as the service does.
func (i bareInstallation) backUp(t *testing.T, k *backup.Manager, name string) {
	b := &v1.Backup{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: name}, Spec: v1.BackupSpec{Cluster: v1.ManagementData}}
	succeed(t, i.admin.Create(t.Context(), b))
	_, err := k.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(b)})
	succeed(t, err)
	_, err = k.Find(t.Context(), b.Namespace, b.Name)
	succeed(t, err)
}

func (i bareInstallation) backups(t *testing.T) *backup.Manager {
	files := func(context.Context) ([]byte, []byte, error) { return i.id.files() }
	return backup.New(backup.Config{Clock: clock.RealClock{}, Management: i.own, Platform: backup.OutsideCluster(home.Home(t.TempDir()), files), ServiceID: i.id.ID})
}

// storeVolume stands in for the store's pod.
type storeVolume struct{ store.Directory }

func (storeVolume) Await(context.Context, time.Duration) error { return nil }
func (storeVolume) Close()                                     {}
func (v storeVolume) Backups() store.Store                     { return v.Directory }

func TestAnInstallationIsRestoredIntoAnother(t *testing.T) {
	const clusterID = "clusteraaa"
	outside := userapi.BackupStore{Location: t.TempDir()}
	secret := func(namespace, name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string][]byte{"username": []byte("ann")}}
	}
	foreign := []*corev1.Secret{secret(v1.DefaultProject, "of-the-host-cluster"), secret(v1.SystemNamespace, "of-helm")}
	clusterKeys, err := plane.NewKeys(clusterID, time.Now())
	succeed(t, err)
	var (
		lost identity
		key  userapi.BackupKeys
	)
	backedUp := t.Run("back up", func(t *testing.T) {
		ctx, i := t.Context(), newBareInstallation(t)
		lost = i.id
		projects := &project.Reconciler{Management: &management.Client{Client: i.admin, APIReader: i.admin}, Installation: i.id.ID}
		succeed(t, i.admin.Create(ctx, &v1.Project{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}))
		_, err := projects.Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKey{Name: "shop"}})
		shop, web := &corev1.Namespace{}, &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: v1.ClusterSpec{Version: "1.34"}}
		succeed(t, err, i.admin.Get(ctx, client.ObjectKey{Name: "shop"}, shop))
		metav1.SetMetaDataAnnotation(&shop.ObjectMeta, "wetdock.io/load-balancer-type", "internal")
		succeed(t, i.admin.Update(ctx, shop), projects.Grant(ctx, "shop", userapi.Member{User: "ann", Role: users.Admin}))
		succeed(t, i.admin.DeleteAllOf(ctx, &corev1.ResourceQuota{}, client.InNamespace("shop"))) // No controller fills in its status.
		rig.Poll(t, func() error {
			return client.IgnoreAlreadyExists(i.admin.Create(ctx, web, client.FieldOwner("its-file")))
		})
		web.Status.ID, web.Status.Endpoint, web.Status.ObservedGeneration = clusterID, "https://web", 1
		succeed(t, i.admin.Status().Update(ctx, web), i.own.SaveKeys(ctx, clusterID, management.StoredKeys{Keys: clusterKeys}),
			i.admin.Create(ctx, secret("shop", "pull-hub")), i.admin.Create(ctx, foreign[0].DeepCopy()), i.admin.Create(ctx, foreign[1].DeepCopy()))

		k := i.backups(t)
		_, err = k.ChangeSettings(ctx, userapi.BackupChange{Store: &outside, Management: &userapi.BackupPolicy{Schedule: "0 3 * * *", Keep: 5}})
		succeed(t, err)
		i.backUp(t, k, "records")
		before, errBefore := install.Inspect(ctx, i.admin)
		key, err = k.ExportKeys(ctx)
		after, errAfter := install.Inspect(ctx, i.admin)
		succeed(t, errBefore, err, errAfter)
		if !slices.Equal(before.Losses.Names(), []string{outside.Location}) || len(after.Losses.Names()) > 0 {
			t.Errorf("an uninstall would lose %v before the key is taken, and %v after", before.Losses, after.Losses)
		}
	})
	if !backedUp {
		return
	}
	from := rebuild.Origin{Store: outside, Keys: key.File}
	if _, err := single.CheckRebuild(t.Context(), settings.Options{Home: home.Home(t.TempDir())}, &from, func(string) {}); err == nil || !strings.Contains(err.Error(), "backup move") {
		t.Errorf("a rebuild on one host gives %v", err)
	}

	// The store's volume has outlived the host cluster's objects, and the new installation has already made a backup on it.
	ctx, i := t.Context(), newBareInstallation(t)
	k := i.backups(t)
	_, err = k.ChangeSettings(ctx, userapi.BackupChange{Store: &outside})
	succeed(t, err)
	i.backUp(t, k, "of-the-new-one")
	m := mover{api: i.admin, from: rebuild.Origin{Keys: key.File}, progress: func(string) {}}
	m.dialStore = func(pki.Authority) ownStore { return storeVolume{store.Directory{Dir: outside.Location}} }
	succeed(t, m.run(ctx, func(string) error { return nil }))

	id, errID := openIdentity(ctx, i.admin, settings.Options{})
	members, errMembers := project.Members(ctx, i.admin, "shop")
	login, errLogin := i.own.Login(ctx, "shop", "pull-hub", "")
	keys, errKeys := i.own.Keys(ctx, clusterID)
	settings, errSettings := k.Settings(ctx)
	shop, web := &corev1.Namespace{}, &v1.Cluster{}
	succeed(t, errID, errMembers, errLogin, errKeys, errSettings,
		i.admin.Get(ctx, client.ObjectKey{Name: "shop"}, shop), i.admin.Get(ctx, client.ObjectKey{Namespace: "shop", Name: "web"}, web))
	for what, restored := range map[string]bool{
		"the identity":         id.ID == lost.ID && id.keys.ServiceCA[0] == lost.keys.ServiceCA[0],
		"the role":             slices.Equal(members, []userapi.Member{{User: "ann", Role: users.Admin}}),
		"the project's Secret": login.Username == "ann",
		"the annotation":       shop.Annotations["wetdock.io/load-balancer-type"] == "internal",
		"the cluster":          web.Status.ID == clusterID && web.Status.Operation() != nil && web.Status.Operation().Type == v1.OperationRestore,
		"its field manager":    slices.ContainsFunc(web.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "its-file" }),
		"the cluster's keys":   plane.SameKeys(keys.Keys, clusterKeys),
		"the schedule":         settings.Management == userapi.BackupPolicy{Schedule: "0 3 * * *", Keep: 5},
	} {
		if !restored {
			t.Errorf("%s did not come back", what)
		}
	}
	for _, s := range foreign {
		if i.admin.Get(ctx, client.ObjectKeyFromObject(s), s) == nil {
			t.Errorf("the Secret %s came along", s.Name)
		}
	}
}
