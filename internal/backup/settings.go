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
	// settingsType is the one that the management API lets nobody but the service delete.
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
	// Markers hold what each folder's marker file must say, by the store's id.
	Markers map[string]string `json:"markers,omitempty"`

	keys   []archive.Key // the first encrypts
	secret corev1.Secret
}

// read changes nothing. A service that has never needed a key has none.
func (k *Keeper) read(ctx context.Context) (s settings, err error) {
	s = settings{Format: settingsFormat, Stores: []userapi.BackupStore{{}}}
	s.secret = corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: v1.SystemNamespace, Name: settingsSecret}, Type: settingsType}
	if err := k.Records.Fresh.Get(ctx, client.ObjectKeyFromObject(&s.secret), &s.secret); client.IgnoreNotFound(err) != nil {
		return s, err
	} else if err == nil {
		var errKeys error
		s.keys, errKeys = archive.ParseKeys(string(s.secret.Data[keysField]))
		if json.Unmarshal(s.secret.Data[settingsField], &s) != nil || errKeys != nil || len(s.Stores) == 0 || s.Format > settingsFormat {
			return s, fmt.Errorf("the Secret %s/%s is damaged, or from a newer wetdock; put back a copy, or run that wetdock", v1.SystemNamespace, settingsSecret)
		}
	}
	if k.Site.home == "" {
		return s, nil
	}
	// The home's copy outlasts the management data, and may be the only one of an earlier key.
	text, err := os.ReadFile(k.Site.home.BackupKey())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	}
	if err == nil {
		err = s.addKeys(string(text))
	}
	if err != nil && len(s.keys) == 0 {
		return s, fmt.Errorf("%s: %w", k.Site.home.BackupKey(), err)
	}
	return s, nil
}

func (s *settings) addKeys(text string) error {
	keys, err := archive.ParseKeys(text)
	s.keys = append(s.keys, slices.DeleteFunc(keys, func(k archive.Key) bool { return slices.Contains(archive.IDs(s.keys), k.ID()) })...)
	return err
}

// change applies edit, makes the first key if there is none, and writes what differs.
func (k *Keeper) change(ctx context.Context, edit func(*settings) error) (settings, error) {
	k.changing.Lock()
	defer k.changing.Unlock()
	s, err := k.read(ctx)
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
		slog.Warn("made the key of the backups; keep a copy on another computer, since nothing can be restored without it", "command", "wetdock backup key")
	}
	s.Format = settingsFormat
	text, err := json.Marshal(s)
	if err != nil {
		return s, err
	}
	data := map[string][]byte{settingsField: text, keysField: []byte(archive.FormatKeys(s.keys))}
	if !equality.Semantic.DeepEqual(data, s.secret.Data) {
		if s.secret.Data = data; s.secret.ResourceVersion == "" {
			err = k.Records.Create(ctx, &s.secret)
		} else {
			err = k.Records.Update(ctx, &s.secret)
		}
	}
	if err != nil || k.Site.home == "" {
		return s, err
	}
	return s, atomicfile.Write(k.Site.home.BackupKey(), data[keysField], 0o600)
}

// choose makes a store the one that takes new backups.
func (s *settings) choose(chosen userapi.BackupStore) {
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
