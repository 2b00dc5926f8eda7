package hosted

import (
	"context"
	"log/slog"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/backup/storepod"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire"
)

// storage is where an installation keeps its backups, loaded images and audit log.
type storage struct {
	site   backup.Platform
	images *loadedimages.Archives
	audit  audit.Sink
	// run maintains the storage until ctx is cancelled.
	run func(ctx context.Context) error
}

// storageInCluster uses the store's pod. It does not contact the pod, so the service can start without it.
// direct must not answer from a cache.
func storageInCluster(direct client.Client, ca pki.Authority, identity backup.Identity) storage {
	pod := storeClient(direct, installation.Direct, ca)
	return storage{site: backup.InCluster(pod.Backups(), identity), images: pod.Images(), audit: pod.Audit(), run: pod.Run}
}

// storageOutside uses the home of a service that runs outside its host cluster.
func storageOutside(h home.Home, identity backup.Identity) storage {
	log := audit.Open(h.Logs())
	run := func(ctx context.Context) error {
		<-ctx.Done()
		return log.Close()
	}
	return storage{site: backup.OutsideCluster(h, identity), images: loadedimages.InHome(h), audit: log, run: run}
}

func storeClient(direct client.Client, dial installation.Dial, ca pki.Authority) *storepod.Client {
	return storepod.NewClient(direct, dial, ca, ca.Renewing(pki.Leaf{Subject: wire.Identity{}.Subject()}))
}

// dropImages deletes a cluster's loaded images. It only logs a failure, so that a store that is down does not block the deletion.
func (s storage) dropImages(ctx context.Context, clusterID string) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if err := s.images.RemoveCluster(ctx, clusterID); err != nil {
		slog.Warn("leaving a deleted cluster's images to gc", "cluster", clusterID, "error", err)
	}
}
