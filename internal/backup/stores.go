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

// store opens the store with this id. A folder then fails whenever it is not mounted.
func (k *Keeper) store(ctx context.Context, s settings, id string) (store.Store, error) {
	if id == defaultStoreID {
		return k.Site.own, nil
	}
	i := slices.IndexFunc(s.Stores, func(st userapi.BackupStore) bool { return store.ID(st) == id })
	if i < 0 {
		return nil, errors.New("the service no longer knows its store; choose that with wetdock backup store, and run wetdock backup import")
	}
	opened, err := k.openStore(s.Stores[i])
	folder, isFolder := opened.(store.Folder)
	if err != nil || !isFolder {
		return opened, err
	}
	if folder.Marker = s.Markers[id]; folder.Marker == "" {
		folder.Marker, err = k.markEarlierStore(ctx, s.Stores[i], folder)
	}
	return folder, err
}

// storeOf opens the store that holds a backup.
func (k *Keeper) storeOf(ctx context.Context, b *v1.Backup) (store.Store, error) {
	s, err := k.read(ctx)
	if err != nil {
		return nil, err
	}
	return k.store(ctx, s, b.Status.Store)
}

// openStore checks no marker.
func (k *Keeper) openStore(s userapi.BackupStore) (store.Store, error) {
	if s == (userapi.BackupStore{}) {
		return k.Site.own, nil
	}
	if k.Site.home == "" && !store.IsS3(s) {
		return nil, fmt.Errorf("%.200q is no store for a service that runs on Kubernetes, whose pods share no folder; give s3://BUCKET/PREFIX, or default", s.Location)
	}
	return store.Open(s)
}

// markEarlierStore gives a marker to a folder whose marker is not on record: an older wetdock chose it, or a rebuild did.
func (k *Keeper) markEarlierStore(ctx context.Context, where userapi.BackupStore, folder store.Folder) (string, error) {
	if err := k.checkHoldsBackups(ctx, where, folder); err != nil {
		return "", err
	}
	if folder.LooksUnmounted() {
		return "", folder.NotMounted()
	}
	marker, err := folder.Mark()
	if err != nil {
		slog.Warn("cannot mark the store of backups, which can still be read", "error", err)
		return "", nil
	}
	_, err = k.change(ctx, func(s *settings) error {
		s.setMarker(where, marker)
		return nil
	})
	return marker, err
}

// checkHoldsBackups fails if backups are on record in a folder, and it holds none of them.
func (k *Keeper) checkHoldsBackups(ctx context.Context, where userapi.BackupStore, folder store.Folder) error {
	paths, err := folder.List(ctx)
	if err != nil {
		return err
	}
	var all v1.BackupList
	if err := k.Records.Fresh.List(ctx, &all); err != nil {
		return err
	}
	recorded := slices.DeleteFunc(all.Items, func(b v1.Backup) bool { return b.Status.Store != store.ID(where) })
	present := slices.ContainsFunc(recorded, func(b v1.Backup) bool { return slices.Contains(paths, fileOf(&b).String()) })
	expected := slices.ContainsFunc(recorded, func(b v1.Backup) bool { return b.Status.Taken != nil })
	if expected && !present {
		return fmt.Errorf("the store %s is unreachable: it holds none of the backups that were made there; mount it, or choose another with wetdock backup store", folder.Dir)
	}
	return nil
}
