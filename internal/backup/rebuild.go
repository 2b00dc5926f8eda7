package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// RevisionBump returns what to add to a backup's revision so that it exceeds every revision that a client has seen. If etcd cannot be
// asked, the current time serves as an upper bound, because no etcd accepts a write every microsecond.
func RevisionBump(backup, current int64, now time.Time) int64 {
	const margin = 1_000_000_000
	return max(now.UnixMicro(), max(backup, current)+margin) - backup
}

// OpenManagement opens the named or else the newest backup of the management data,
// without a running service. location is used in messages.
//
// A service encrypts all its backups with its first key, so files that need another key belong to another
// service and are skipped. A damaged file is never skipped, because it might be the newest.
func OpenManagement(ctx context.Context, from store.Store, location, keyFile, name string) (r *archive.Reader, found string, err error) {
	keys, err := archive.ParseKeys(keyFile)
	if err != nil {
		return nil, "", fmt.Errorf("the key file: %w", err)
	}
	paths, err := from.List(ctx)
	if err != nil {
		return nil, "", err
	}
	var (
		newest   file
		taken    time.Time
		keyRank  = len(keys)
		wrongKey error
	)
	for _, path := range paths {
		f, ok := parseFile(path)
		if !ok || f.project != v1.SystemNamespace || cmp.Or(name, f.name) != f.name {
			continue
		}
		r, _, err := f.open(ctx, from, keys)
		if _, is := errors.AsType[*archive.KeyError](err); is {
			wrongKey = fmt.Errorf("backup %s cannot be read: %w; give its key", f.name, err)
			continue
		} else if err != nil {
			return nil, "", fmt.Errorf("backup %s cannot be read: %w; choose another with --from", f.name, err)
		}
		r.Close()
		if rank := slices.Index(archive.IDs(keys), r.KeyID); rank < keyRank || rank == keyRank && r.Taken.After(taken) {
			newest, taken, keyRank = f, r.Taken, rank
		}
	}
	switch {
	case taken.IsZero() && wrongKey != nil:
		return nil, "", wrongKey
	case taken.IsZero() && name != "":
		return nil, "", fmt.Errorf("%s holds no backup %.100q of the management data; leave out --from for the newest", location, name)
	case taken.IsZero():
		return nil, "", fmt.Errorf("%s holds no backup of the management data; clusters can still be restored on a new service, after wetdock backup store, key --add and import", location)
	}
	r, _, err = newest.open(ctx, from, keys)
	return r, newest.name, err
}

// PeekKeys returns a service's keys, if it has any. Unlike ExportKeys, it does not record that the operator has a copy.
func (m *Manager) PeekKeys(ctx context.Context) ([]archive.Key, error) {
	s, err := m.readSettings(ctx)
	return s.keys, err
}

// ReattachStore adds the store and the keys that the management data was restored from to its settings, and imports
// the backups that the store has gained since. keyTaken means that the keys came from outside the service. With
// keepStore, new backups still go to the store that the settings name.
func (m *Manager) ReattachStore(ctx context.Context, where userapi.BackupStore, keyFile string, keyTaken, keepStore bool) error {
	if where.Location == m.Platform.defaultStoreName {
		where.Location = ""
	}
	var chosen userapi.BackupStore
	_, err := m.updateSettings(ctx, func(s *settings) error {
		chosen = s.Stores[0]
		s.KeyTaken = s.KeyTaken || keyTaken
		s.setCurrentStore(where)
		return s.addKeys(keyFile)
	})
	if err != nil {
		return err
	}
	imported, err := m.Import(ctx)
	if keepStore && store.ID(chosen) != store.ID(where) {
		_, errBack := m.updateSettings(ctx, func(s *settings) error {
			s.Stores[0], s.Stores[1] = s.Stores[1], s.Stores[0]
			return nil
		})
		err = errors.Join(err, errBack)
	}
	for _, item := range imported.Items {
		if item.Error != "" {
			slog.Warn("cannot import a backup", "project", item.Project, "name", item.Name, "error", item.Error)
		}
	}
	return err
}

// NewestIntact returns a cluster's newest intact backup, or nil.
func (m *Manager) NewestIntact(ctx context.Context, c *v1.Cluster) (*v1.Backup, archive.Manifest, error) {
	var all v1.BackupList
	if err := m.Management.APIReader.List(ctx, &all, client.InNamespace(c.Namespace)); err != nil {
		return nil, archive.Manifest{}, err
	}
	own := slices.DeleteFunc(all.Items, func(b v1.Backup) bool { return !schedule.Stored(&b) || b.Status.ClusterID != c.Status.ID })
	own = schedule.NewestFirst(own)
	// A backup from just before a restore holds the data that the user discarded, so it is the last resort.
	beforeRestore := func(b v1.Backup) bool { return b.Spec.Reason == v1.BackupRestore }
	preferred := slices.DeleteFunc(slices.Clone(own), beforeRestore)
	lastResort := slices.DeleteFunc(own, func(b v1.Backup) bool { return !beforeRestore(b) })
	for _, b := range append(preferred, lastResort...) {
		manifest, err := m.Verify(ctx, &b)
		_, wrongKey := errors.AsType[*archive.KeyError](err)
		if !wrongKey && !errors.Is(err, archive.ErrDamaged) && !errors.Is(err, store.ErrMissing) {
			return &b, manifest, nil // If the store is failing right now, the restore reports that and retries.
		}
		slog.Warn("skipping an unreadable backup", "project", b.Namespace, "error", err)
	}
	return nil, archive.Manifest{}, nil
}

// CopyClusterBackups copies the backups of all clusters from one store to another, without decrypting them.
func CopyClusterBackups(ctx context.Context, where userapi.BackupStore, to store.Store) error {
	from, err := store.Open(where)
	if err != nil {
		return err
	}
	paths, err := from.List(ctx)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if f, ok := parseFile(path); !ok || f.project == v1.SystemNamespace {
			continue
		}
		err := to.Put(ctx, path, func(w io.Writer) error {
			file, _, err := from.Get(ctx, path)
			if err != nil {
				return err
			}
			defer file.Close()
			_, err = io.Copy(w, file)
			return err
		})
		if err != nil {
			return fmt.Errorf("copy %s: %w", path, err)
		}
	}
	return nil
}
