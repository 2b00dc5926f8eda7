package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	maxKeys = 100
	maxKept = 1000
)

// Settings returns what the operator has chosen, without its secrets.
func (k *Keeper) Settings(ctx context.Context) (userapi.BackupSettings, error) {
	s, err := k.read(ctx)
	return k.show(s), err
}

func (k *Keeper) show(s settings) userapi.BackupSettings {
	shown := userapi.BackupSettings{Keys: archive.IDs(s.keys), KeyTaken: s.KeyTaken, Management: userapi.BackupPolicy(s.Management)}
	shown.ManagementInEffect = userapi.BackupPolicy(schedule.ForManagement(k.ServiceID, s.Management))
	if len(s.Stores) > 0 {
		shown.Store = userapi.BackupStore{Location: s.Stores[0].Location, Endpoint: s.Stores[0].Endpoint, Region: s.Stores[0].Region}
	}
	if shown.Store.Location == "" {
		shown.Store.Location, shown.InHome, shown.InCluster = k.Site.ownName, k.Site.home != "", k.Site.home == ""
	}
	if s.Coming != nil {
		shown.Next = s.Coming.Due.Time
	}
	return shown
}

// Keys returns the file of keys, and notes that the operator has it.
func (k *Keeper) Keys(ctx context.Context) (userapi.BackupKeys, error) {
	s, err := k.change(ctx, func(s *settings) error {
		s.KeyTaken = true
		return nil
	})
	return userapi.BackupKeys{File: archive.FormatKeys(s.keys)}, err
}

// Change applies all of a change or none. A store is taken only once it has kept a file and given it back.
func (k *Keeper) Change(ctx context.Context, change userapi.BackupChange) (userapi.BackupSettings, error) {
	var marker string
	if change.Store != nil {
		var err error
		if marker, err = k.try(ctx, change.Store); err != nil {
			return userapi.BackupSettings{}, err
		}
	}
	s, err := k.change(ctx, func(s *settings) error {
		if change.Store != nil {
			s.choose(*change.Store)
			if marker != "" {
				s.setMarker(*change.Store, marker)
			}
			if err := k.forgetEmptyStores(ctx, s); err != nil {
				return err
			}
		}
		if change.AddKeys != "" {
			s.KeyTaken = s.KeyTaken || len(s.keys) == 0
			if err := s.addKeys(change.AddKeys); err != nil {
				return fmt.Errorf("the file of keys: %w", err)
			} else if len(s.keys) > maxKeys {
				return fmt.Errorf("a service keeps at most %d keys; add only those that its backups need", maxKeys)
			}
		}
		if change.Management != nil {
			return s.setPolicy(k.ServiceID, v1.BackupPolicy(*change.Management), k.Clock.Now())
		}
		return nil
	})
	return k.show(s), err
}

func (s *settings) setPolicy(serviceID string, policy v1.BackupPolicy, now time.Time) error {
	if err := schedule.Validate(policy); err != nil {
		return err
	}
	if policy.Keep < 0 || policy.Keep > maxKept {
		return fmt.Errorf("from 1 to %d backups can be kept, not %d", maxKept, policy.Keep)
	}
	if policy.Schedule != s.Management.Schedule {
		_, s.Coming = schedule.Advance(schedule.ForManagement(serviceID, policy).Schedule, nil, now)
	}
	s.Management = policy
	return nil
}

// try also gives the store its usual spelling, and returns a folder's marker.
func (k *Keeper) try(ctx context.Context, chosen *userapi.BackupStore) (marker string, err error) {
	if k.Site.home != "" && filepath.IsAbs(chosen.Location) {
		if chosen.Location = filepath.Clean(chosen.Location); chosen.Location == k.Site.home.Backups() {
			chosen.Location = ""
		}
		if slices.ContainsFunc(k.Site.home.Entries(), func(own string) bool { return strings.HasPrefix(chosen.Location+"/", own+"/") }) || chosen.Location == string(k.Site.home) {
			return "", errors.New("that folder is one of the service's own; choose another")
		}
	}
	to, err := k.openStore(*chosen)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	folder, isFolder := to.(store.Folder)
	if !isFolder || folder.Own {
		return "", store.Try(ctx, to)
	}
	if err := folder.Make(); err != nil {
		return "", err
	}
	// Choosing a store again while it is not mounted must not mark its mount point.
	if err := k.checkHoldsBackups(ctx, *chosen, folder); err != nil {
		return "", err
	}
	if err := store.Try(ctx, folder); err != nil {
		return "", err
	}
	return folder.Mark()
}

// forgetEmptyStores drops the credentials that no backup needs any more.
func (k *Keeper) forgetEmptyStores(ctx context.Context, s *settings) error {
	var all v1.BackupList
	if err := k.Records.Fresh.List(ctx, &all); err != nil {
		return err
	}
	s.Stores = append(s.Stores[:1], slices.DeleteFunc(s.Stores[1:], func(earlier userapi.BackupStore) bool {
		return !slices.ContainsFunc(all.Items, func(b v1.Backup) bool { return b.Status.Store == store.ID(earlier) })
	})...)
	maps.DeleteFunc(s.Markers, func(id, _ string) bool {
		return !slices.ContainsFunc(s.Stores, func(st userapi.BackupStore) bool { return store.ID(st) == id })
	})
	return nil
}
