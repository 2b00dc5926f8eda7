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

// Bump is what to add to a backup's revision, so that it is past any that a client has seen. The clock
// stands in for an etcd that cannot be asked, since none takes a write each microsecond.
func Bump(backup, current int64, now time.Time) int64 {
	const margin = 1_000_000_000
	return max(now.UnixMicro(), max(backup, current)+margin) - backup
}

// OpenManagement opens a backup of the management data, with no service: the named one, or else the newest. location is for messages.
//
// A service encrypts all its backups with its first key, so files that need another are another service's, and are passed over.
// It passes over no damaged file, which might be the newest.
func OpenManagement(ctx context.Context, from store.Store, location, keyFile, name string) (r *archive.Reader, found string, err error) {
	keys, err := archive.ParseKeys(keyFile)
	if err != nil {
		return nil, "", fmt.Errorf("the file of keys: %w", err)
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

// KeysAtHand returns a service's keys, if it has any. Unlike Keys, it does not count as the operator's taking them.
func (k *Keeper) KeysAtHand(ctx context.Context) ([]archive.Key, error) {
	s, err := k.read(ctx)
	return s.keys, err
}

// Resettle gives restored management data the store and the keys that it came by, and records what that store has gained since.
// keyTaken tells that the keys came from outside the service. With keepStore, new backups still go where the settings say.
func (k *Keeper) Resettle(ctx context.Context, where userapi.BackupStore, keyFile string, keyTaken, keepStore bool) error {
	if where.Location == k.Site.ownName {
		where.Location = ""
	}
	var chosen userapi.BackupStore
	_, err := k.change(ctx, func(s *settings) error {
		chosen, s.KeyTaken = s.Stores[0], s.KeyTaken || keyTaken
		s.choose(where)
		return s.addKeys(keyFile)
	})
	if err != nil {
		return err
	}
	imported, err := k.Import(ctx)
	if keepStore && store.ID(chosen) != store.ID(where) {
		_, errBack := k.change(ctx, func(s *settings) error {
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

// Newest returns a cluster's newest backup that is whole, or nil.
func (k *Keeper) Newest(ctx context.Context, c *v1.Cluster) (*v1.Backup, archive.Manifest, error) {
	var all v1.BackupList
	if err := k.Records.Fresh.List(ctx, &all, client.InNamespace(c.Namespace)); err != nil {
		return nil, archive.Manifest{}, err
	}
	own := slices.DeleteFunc(all.Items, func(b v1.Backup) bool { return !schedule.Stored(&b) || b.Status.ClusterID != c.Status.ID })
	own = schedule.NewestFirst(own)
	// One from just before a restore holds the data that was given up, and is the last resort.
	givenUp := func(b v1.Backup) bool { return b.Spec.Reason == v1.BackupRestore }
	for _, b := range append(slices.DeleteFunc(slices.Clone(own), givenUp), slices.DeleteFunc(own, func(b v1.Backup) bool { return !givenUp(b) })...) {
		m, err := k.Verify(ctx, &b)
		_, wrongKey := errors.AsType[*archive.KeyError](err)
		if !wrongKey && !errors.Is(err, archive.ErrDamaged) && !errors.Is(err, store.ErrMissing) {
			return &b, m, nil // If the store fails just now, the restore says so, and tries again.
		}
		slog.Warn("passing over a backup", "project", b.Namespace, "error", err)
	}
	return nil, archive.Manifest{}, nil
}

// CopyClusters copies the backups of all clusters from one store to another, unread.
func CopyClusters(ctx context.Context, where userapi.BackupStore, to store.Store) error {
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
