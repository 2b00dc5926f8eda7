package backup

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Import creates a Backup for each file in the current store that has none, and updates each Backup that names another store.
func (m *Manager) Import(ctx context.Context) (userapi.Imported, error) {
	result := userapi.Imported{Items: []userapi.ImportedBackup{}}
	s, err := m.readSettings(ctx)
	if err != nil {
		return result, err
	}
	from, err := m.store(ctx, s, store.ID(s.Stores[0]))
	if err != nil {
		return result, err
	}
	paths, err := from.List(ctx)
	if err != nil {
		return result, err
	}
	for _, path := range paths {
		f, ok := parseFile(path)
		if !ok {
			continue
		}
		item := userapi.ImportedBackup{Project: f.project, Name: f.name}
		changed, err := m.importFile(ctx, f, from, store.ID(s.Stores[0]), s.keys)
		if err != nil {
			item.Error = err.Error()
		}
		if changed || err != nil && !errors.Is(err, store.ErrMissing) {
			result.Items = append(result.Items, item)
		}
	}
	return result, ctx.Err()
}

func (m *Manager) importFile(ctx context.Context, f file, from store.Store, storeID string, keys []archive.Key) (changed bool, err error) {
	b, key := &v1.Backup{}, client.ObjectKey{Namespace: f.project, Name: f.name}
	switch err := m.Management.APIReader.Get(ctx, key, b); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return false, err
	case fileOf(b) != f:
		return false, fmt.Errorf("another backup has the name of %s; delete that one first", f)
	case b.Status.Store == storeID, b.DeletionTimestamp != nil:
		return false, nil
	}
	r, size, err := f.open(ctx, from, keys)
	if err != nil {
		return false, withRemedy(f, err)
	}
	defer r.Close()
	if b.UID == "" {
		b.ObjectMeta = metav1.ObjectMeta{Namespace: f.project, Name: f.name, Finalizers: []string{v1.Finalizer}}
		b.Spec = v1.BackupSpec{Cluster: r.Cluster, Reason: r.Reason, ImportID: f.id}
		if err := m.Management.Create(ctx, b); apierrors.IsNotFound(err) {
			return false, fmt.Errorf("its project is missing; create it with wetdock project create %s", f.project)
		} else if err != nil {
			return false, err
		}
	}
	return true, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := m.Management.APIReader.Get(ctx, key, b); err != nil {
			return err
		}
		b.Status.Store = storeID
		setStatusFromFile(b, r, size)
		return m.Management.Status().Update(ctx, b)
	})
}
