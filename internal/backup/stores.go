package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

var defaultStoreID = store.ID(userapi.BackupStore{})

// store opens the store with this id. If it is a directory, its operations fail whenever it is not mounted.
func (m *Manager) store(ctx context.Context, s settings, id string) (store.Store, error) {
	if id == defaultStoreID {
		return m.Platform.defaultStore, nil
	}
	i := slices.IndexFunc(s.Stores, func(st userapi.BackupStore) bool { return store.ID(st) == id })
	if i < 0 {
		return nil, errors.New("the service no longer knows its store; choose that with wetdock backup store, and run wetdock backup import")
	}
	opened, err := m.openStore(s.Stores[i])
	dir, isDir := opened.(store.Directory)
	if err != nil || !isDir {
		return opened, err
	}
	dir.Marker = s.Markers[id]
	if dir.Marker == "" {
		dir.Marker, err = m.markEarlierStore(ctx, s.Stores[i], dir)
	}
	return dir, err
}

// storeOf opens the store that holds a backup.
func (m *Manager) storeOf(ctx context.Context, b *v1.Backup) (store.Store, error) {
	s, err := m.readSettings(ctx)
	if err != nil {
		return nil, err
	}
	return m.store(ctx, s, b.Status.Store)
}

// openStore opens a store without checking its marker.
func (m *Manager) openStore(s userapi.BackupStore) (store.Store, error) {
	if s == (userapi.BackupStore{}) {
		return m.Platform.defaultStore, nil
	}
	if m.Platform.home == "" && !store.IsS3(s) {
		return nil, fmt.Errorf("%.200q cannot be the store of a service that runs on Kubernetes, whose pods share no directory; give s3://BUCKET/PREFIX, or default", s.Location)
	}
	return store.Open(s)
}

// markEarlierStore writes a marker to a directory that has none in the settings, because an older wetdock or a rebuild chose it.
func (m *Manager) markEarlierStore(ctx context.Context, where userapi.BackupStore, dir store.Directory) (string, error) {
	if err := m.checkHoldsBackups(ctx, where, dir); err != nil {
		return "", err
	}
	if dir.LooksUnmounted() {
		return "", dir.NotMounted()
	}
	marker, err := dir.Mark()
	if err != nil {
		slog.Warn("cannot mark the store of backups, which can still be read", "error", err)
		return "", nil
	}
	_, err = m.updateSettings(ctx, func(s *settings) error {
		s.setMarker(where, marker)
		return nil
	})
	return marker, err
}

// checkHoldsBackups fails if Backup objects name a directory as their store, and the directory holds none of their files.
func (m *Manager) checkHoldsBackups(ctx context.Context, where userapi.BackupStore, dir store.Directory) error {
	paths, err := dir.List(ctx)
	if err != nil {
		return err
	}
	var all v1.BackupList
	if err := m.Management.APIReader.List(ctx, &all); err != nil {
		return err
	}
	recorded := slices.DeleteFunc(all.Items, func(b v1.Backup) bool { return b.Status.Store != store.ID(where) })
	present := slices.ContainsFunc(recorded, func(b v1.Backup) bool { return slices.Contains(paths, fileOf(&b).String()) })
	expected := slices.ContainsFunc(recorded, func(b v1.Backup) bool { return b.Status.Taken != nil })
	if expected && !present {
		return fmt.Errorf("the store %s is unreachable: it holds none of the backups that were made there; mount it, or choose another with wetdock backup store", dir.Dir)
	}
	return nil
}
