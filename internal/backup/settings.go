package backup

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const (
	// Format 2 added the markers, and the schedule "off".
	settingsFormat = 2
	settingsSecret = "backups"
	// settingsType is the type of Secret that the management API lets only the service delete.
	settingsType  = "wetdock.io/keys"
	settingsField = "settings.json"
	keysField     = "keys"
)

// settings are the operator's choices. They are kept in a Secret of the system namespace.
type settings struct {
	Format int `json:"format"`
	// Stores starts with the one that takes new backups. The others hold earlier ones.
	Stores     []userapi.BackupStore `json:"stores"`
	KeyTaken   bool                  `json:"keyTaken,omitempty"`
	Management v1.BackupPolicy       `json:"management,omitzero"`
	Coming     *v1.ComingBackup      `json:"coming,omitempty"`
	// Markers holds the expected content of each directory's marker file, by the store's id.
	Markers map[string]string `json:"markers,omitempty"`

	keys   []archive.Key // the first encrypts
	secret corev1.Secret
}

// readSettings writes nothing. A service that has never needed a key has none.
func (m *Manager) readSettings(ctx context.Context) (s settings, err error) {
	s = settings{Format: settingsFormat, Stores: []userapi.BackupStore{{}}}
	s.secret = corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: settingsSecret}, Type: settingsType}
	if err := m.Management.APIReader.Get(ctx, client.ObjectKeyFromObject(&s.secret), &s.secret); client.IgnoreNotFound(err) != nil {
		return s, err
	} else if err == nil {
		var errKeys error
		s.keys, errKeys = archive.ParseKeys(string(s.secret.Data[keysField]))
		if json.Unmarshal(s.secret.Data[settingsField], &s) != nil || errKeys != nil || len(s.Stores) == 0 || s.Format > settingsFormat {
			return s, fmt.Errorf("the Secret %s/%s is damaged, or from a newer wetdock; put back a copy, or run that wetdock",
				v1.SystemNamespace, settingsSecret)
		}
	}
	if m.Platform.home == "" {
		return s, nil
	}
	// The key file in the home outlives the management data, and may be the only copy of an earlier key.
	text, err := os.ReadFile(m.Platform.home.BackupKey())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = s.addKeys(string(text))
	}
	if err != nil && len(s.keys) == 0 {
		return s, fmt.Errorf("%s: %w", m.Platform.home.BackupKey(), err)
	}
	return s, nil
}

func (s *settings) addKeys(text string) error {
	keys, err := archive.ParseKeys(text)
	s.keys = append(s.keys, slices.DeleteFunc(keys, func(key archive.Key) bool {
		return slices.Contains(archive.IDs(s.keys), key.ID())
	})...)
	return err
}

// updateSettings applies edit, creates the first key if there is none, and writes what has changed.
func (m *Manager) updateSettings(ctx context.Context, edit func(*settings) error) (settings, error) {
	m.settingsMu.Lock()
	defer m.settingsMu.Unlock()
	s, err := m.readSettings(ctx)
	if err == nil {
		err = edit(&s)
	}
	if err != nil {
		return s, err
	}
	if len(s.keys) == 0 {
		key, err := archive.NewKey()
		if err != nil {
			return s, err
		}
		s.keys = []archive.Key{key}
		slog.Warn("created the encryption key for backups; keep a copy on another computer, since nothing can be restored without it",
			"command", "wetdock backup key")
	}
	s.Format = settingsFormat
	text, err := json.Marshal(s)
	if err != nil {
		return s, err
	}
	data := map[string][]byte{settingsField: text, keysField: []byte(archive.FormatKeys(s.keys))}
	if !equality.Semantic.DeepEqual(data, s.secret.Data) {
		s.secret.Data = data
		if s.secret.ResourceVersion == "" {
			err = m.Management.Create(ctx, &s.secret)
		} else {
			err = m.Management.Update(ctx, &s.secret)
		}
	}
	if err != nil || m.Platform.home == "" {
		return s, err
	}
	return s, atomicfile.Write(m.Platform.home.BackupKey(), data[keysField], 0o600)
}

// setCurrentStore selects the store that takes new backups.
func (s *settings) setCurrentStore(chosen userapi.BackupStore) {
	others := slices.DeleteFunc(s.Stores, func(st userapi.BackupStore) bool { return store.ID(st) == store.ID(chosen) })
	s.Stores = slices.Insert(others, 0, chosen)
	delete(s.Markers, store.ID(chosen))
}

func (s *settings) setMarker(where userapi.BackupStore, marker string) {
	if s.Markers == nil {
		s.Markers = map[string]string{}
	}
	s.Markers[store.ID(where)] = marker
}
