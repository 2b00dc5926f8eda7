package backup

import (
	"context"
	"errors"
	"os"

	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/home"
)

// Identity returns the contents of the service's state file and keyring: service.json and keys.json.
type Identity func(context.Context) (state, keyring []byte, err error)

// Platform holds what backups need to know about where the service runs.
type Platform struct {
	// home is empty for a service in a pod, which has no persistent disk.
	home             home.Home
	defaultStore     store.Store // the default store
	defaultStoreName string
	identity         Identity
	// embedded is true if the service runs its own management API, whose etcd can then be copied.
	embedded bool
}

// OnHost returns the Platform of a single host.
func OnHost(h home.Home) Platform {
	platform := OutsideCluster(h, func(context.Context) ([]byte, []byte, error) {
		state, errState := os.ReadFile(h.StateFile())
		keyring, errKeys := os.ReadFile(h.Keys())
		return state, keyring, errors.Join(errState, errKeys)
	})
	platform.embedded = true
	return platform
}

// OutsideCluster returns the Platform of an installation whose service runs outside the host cluster.
func OutsideCluster(h home.Home, identity Identity) Platform {
	return Platform{home: h, defaultStore: store.Directory{Dir: h.Backups(), Own: true}, defaultStoreName: h.Backups(), identity: identity}
}

// InCluster returns the Platform of an installation. defaultStore is the part of the installation's store that holds backups.
func InCluster(defaultStore store.Store, identity Identity) Platform {
	return Platform{defaultStore: defaultStore, defaultStoreName: "the store's volume in the host cluster", identity: identity}
}
