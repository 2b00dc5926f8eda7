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

// Settings returns the operator's settings, without their secrets.
func (m *Manager) Settings(ctx context.Context) (userapi.BackupSettings, error) {
	s, err := m.readSettings(ctx)
	return m.publicSettings(s), err
}

func (m *Manager) publicSettings(s settings) userapi.BackupSettings {
	shown := userapi.BackupSettings{Keys: archive.IDs(s.keys), KeyTaken: s.KeyTaken, Management: userapi.BackupPolicy(s.Management)}
	shown.ManagementInEffect = userapi.BackupPolicy(schedule.ForManagement(m.ServiceID, s.Management))
	if len(s.Stores) > 0 {
		shown.Store = userapi.BackupStore{Location: s.Stores[0].Location, Endpoint: s.Stores[0].Endpoint, Region: s.Stores[0].Region}
	}
	if shown.Store.Location == "" {
		shown.Store.Location = m.Platform.defaultStoreName
		shown.InHome, shown.InCluster = m.Platform.home != "", m.Platform.home == ""
	}
	if s.Coming != nil {
		shown.Next = s.Coming.Due.Time
	}
	return shown
}

// ExportKeys returns the key file, and records that the operator has a copy.
func (m *Manager) ExportKeys(ctx context.Context) (userapi.BackupKeys, error) {
	s, err := m.updateSettings(ctx, func(s *settings) error {
		s.KeyTaken = true
		return nil
	})
	return userapi.BackupKeys{File: archive.FormatKeys(s.keys)}, err
}

// ChangeSettings applies all of a change or none of it. It accepts a store only after writing a file there and reading it back.
func (m *Manager) ChangeSettings(ctx context.Context, change userapi.BackupChange) (userapi.BackupSettings, error) {
	var marker string
	if change.Store != nil {
		var err error
		marker, err = m.probeStore(ctx, change.Store)
		if err != nil {
			return userapi.BackupSettings{}, err
		}
	}
	s, err := m.updateSettings(ctx, func(s *settings) error {
		if change.Store != nil {
			s.setCurrentStore(*change.Store)
			if marker != "" {
				s.setMarker(*change.Store, marker)
			}
			if err := m.forgetEmptyStores(ctx, s); err != nil {
				return err
			}
		}
		if change.AddKeys != "" {
			s.KeyTaken = s.KeyTaken || len(s.keys) == 0
			if err := s.addKeys(change.AddKeys); err != nil {
				return fmt.Errorf("the key file: %w", err)
			} else if len(s.keys) > maxKeys {
				return fmt.Errorf("a service keeps at most %d keys; add only those that its backups need", maxKeys)
			}
		}
		if change.Management != nil {
			return s.setPolicy(m.ServiceID, v1.BackupPolicy(*change.Management), m.Clock.Now())
		}
		return nil
	})
	return m.publicSettings(s), err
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

// probeStore checks that a store works, normalizes its location, and returns its marker if it is a directory.
func (m *Manager) probeStore(ctx context.Context, chosen *userapi.BackupStore) (marker string, err error) {
	if m.Platform.home != "" && filepath.IsAbs(chosen.Location) {
		chosen.Location = filepath.Clean(chosen.Location)
		if chosen.Location == m.Platform.home.Backups() {
			chosen.Location = ""
		}
		contains := func(entry string) bool { return strings.HasPrefix(chosen.Location+"/", entry+"/") }
		if slices.ContainsFunc(m.Platform.home.Entries(), contains) || chosen.Location == string(m.Platform.home) {
			return "", errors.New("that directory is one of the service's own; choose another")
		}
	}
	to, err := m.openStore(*chosen)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	dir, isDir := to.(store.Directory)
	if !isDir || dir.Own {
		return "", store.Probe(ctx, to)
	}
	if err := dir.Create(); err != nil {
		return "", err
	}
	// Choosing a store again while it is not mounted must not mark its mount point.
	if err := m.checkHoldsBackups(ctx, *chosen, dir); err != nil {
		return "", err
	}
	if err := store.Probe(ctx, dir); err != nil {
		return "", err
	}
	return dir.Mark()
}

// forgetEmptyStores drops the credentials that no backup needs any more.
func (m *Manager) forgetEmptyStores(ctx context.Context, s *settings) error {
	var all v1.BackupList
	if err := m.Management.APIReader.List(ctx, &all); err != nil {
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
