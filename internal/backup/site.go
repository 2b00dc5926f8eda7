package backup

import (
	"context"
	"errors"
	"os"

	"github.com/wetdock/wetdock/internal/backup/store"
	"github.com/wetdock/wetdock/internal/base/home"
)

// Identity returns the service's record and keyring, as service.json and keys.json hold them.
type Identity func(context.Context) (record, keyring []byte, err error)

// Site is what backups need of the place where the service runs.
type Site struct {
	// home is empty for a service in a pod, which has no disk that lasts.
	home     home.Home
	own      store.Store // the default store
	ownName  string
	identity Identity
	// embedded tells that the management API is the service's own, so that its etcd can be copied.
	embedded bool
}

// OnHost is the Site of a single host.
func OnHost(h home.Home) Site {
	site := Outside(h, func(context.Context) ([]byte, []byte, error) {
		record, errRecord := os.ReadFile(h.Record())
		keyring, errKeys := os.ReadFile(h.Keys())
		return record, keyring, errors.Join(errRecord, errKeys)
	})
	site.embedded = true
	return site
}

// Outside is the Site of an installation whose service runs outside the host cluster.
func Outside(h home.Home, identity Identity) Site {
	return Site{home: h, own: store.Folder{Dir: h.Backups(), Own: true}, ownName: h.Backups(), identity: identity}
}

// InCluster is the Site of an installation. own is its store's part for backups.
func InCluster(own store.Store, identity Identity) Site {
	return Site{own: own, ownName: "the store's volume in the host cluster", identity: identity}
}
