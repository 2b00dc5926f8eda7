package rebuild

import (
	"context"

	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/archive"
	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Origin is where a service is rebuilt from.
type Origin struct {
	Store userapi.BackupStore `json:"store"`
	Keys  string              `json:"keys"`
	// Name names a backup of the management data. If it is empty, the newest is used.
	Name string `json:"-"`
	// KeysInHome is true if Keys are the home's own copy, which a purge deletes.
	KeysInHome bool `json:"keysInHome,omitempty"`
	// RollBack prefers the backup to management data on the host that is newer.
	RollBack bool `json:"-"`
}

// Open opens the backup of the management data, and returns its name.
func (o Origin) Open(ctx context.Context) (file *archive.Reader, name string, err error) {
	from, err := store.Open(o.Store)
	if err != nil {
		return nil, "", err
	}
	return backup.OpenManagement(ctx, from, o.Store.Location, o.Keys, o.Name)
}
