// Package gc compares the host with the management API, and removes the resources that carry the service's marker and have no owner.
//
// Every resource gets its object before it is created. So gc lists the host first and the objects afterwards: a resource without an
// object is then left over, not still being created. gc never erases a volume, but creates an object for it.
package gc

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Config is what a Collector depends on.
type Config struct {
	Home           home.Home
	ServiceID      string
	Management     *management.Client
	ClusterClients *clusterclient.Pool
	Volumes        *volume.Manager
	// Planes is set for an installation. It is listed instead of the host's links and cgroups.
	Planes Planes
	// Images is set for an installation, whose loaded images may not be in a directory of this host.
	Images *loadedimages.Archives
	// SyncEdge returns once the host's rules, routes and announced addresses match the management API.
	SyncEdge func(context.Context) error
	// Started is when this run of the service began. Nothing will finish a temporary file that is older.
	Started time.Time
}

// Collector removes the orphaned resources of one service.
type Collector struct {
	Config

	mu sync.Mutex // held for a whole collection
}

// New returns a Collector.
func New(config Config) *Collector { return &Collector{Config: config} }

// Options control a collection.
type Options struct {
	DryRun bool
	// Doubtful also removes resources that may lack an owner only because the management data is an older copy.
	Doubtful bool
}

// resource is something that the service has created.
type resource struct {
	kind, name string
	owner      owner
	remove     func(context.Context) error
	// parts lists what is removed with the resource, such as a cgroup's processes. It may be nil.
	parts func() []userapi.Orphan
}

// Collect returns the orphaned resources and what happened to each. It removes nothing if the management data seems lost.
func (c *Collector) Collect(ctx context.Context, o Options) ([]userapi.Orphan, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.ClusterClients.IDs()
	busy, err := c.busy(ctx)
	if err != nil {
		return nil, err
	}
	machines := c.Volumes.Disk.IDs()
	resources, err := c.listResources(ctx)
	if err != nil {
		return nil, err
	}
	known, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	owners := known.owners(c.ServiceID, busy)
	if !o.DryRun {
		// An address must be closed before it is freed. A failure to load the rules does not stop the rest of the collection.
		if err := c.SyncEdge(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot make the host's rules match the management API", "error", err)
		}
	}
	for _, id := range machines {
		if !o.DryRun && !owners[owner{machine, id}] {
			if err := c.Volumes.RegisterAbandoned(ctx, id, known.volumes.Items); err != nil && ctx.Err() == nil {
				slog.Warn("cannot register the volumes of a removed machine", "machine", id, "error", err)
			}
		}
	}
	orphans := []userapi.Orphan{}
	stuck := map[owner]bool{}
	// API objects come last, because a control plane's keys must outlast its data.
	for _, r := range slices.Concat(resources, c.archives(ctx), c.listFromAPI(known)) {
		if owners[r.owner] {
			continue
		}
		orphan := userapi.Orphan{Owner: r.owner.String(), Doubtful: known.isDoubtful(r.owner)}
		var parts []userapi.Orphan
		if r.parts != nil {
			parts = r.parts()
		}
		switch {
		case o.DryRun, orphan.Doubtful && !o.Doubtful:
		case stuck[r.owner]:
			orphan.Error = "it waits for the rest of its " + r.owner.kind
		default:
			if err := r.remove(ctx); err != nil {
				orphan.Error = err.Error()
				stuck[r.owner] = r.owner != noOwner
			}
			orphan.Removed = orphan.Error == ""
		}
		for _, part := range append(parts, userapi.Orphan{Kind: r.kind, Name: r.name}) {
			orphan.Kind, orphan.Name = part.Kind, part.Name
			orphans = append(orphans, orphan)
		}
	}
	for _, id := range open {
		if !owners[owner{cluster, id}] && !o.DryRun {
			c.ClusterClients.Close(id)
		}
	}
	return orphans, nil
}

// Run collects periodically and soon after each wake-up, until ctx is canceled or the management data seems lost.
func (c *Collector) Run(ctx context.Context, wake <-chan struct{}) error {
	for last := []userapi.Orphan(nil); ; {
		orphans, err := c.Collect(ctx, Options{})
		if errors.Is(err, ErrLost) {
			return err
		} else if err != nil && ctx.Err() == nil {
			slog.Warn("cannot list orphaned resources", "error", err)
		}
		for _, o := range orphans {
			if !slices.Contains(last, o) {
				logOrphan(o)
			}
		}
		last = orphans
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(15 * time.Second):
		case <-wake:
			time.Sleep(250 * time.Millisecond) // Give interrupted work time to stop.
		}
	}
}

func logOrphan(o userapi.Orphan) {
	log := slog.With("kind", o.Kind, "name", o.Name, "owner", o.Owner)
	switch {
	case o.Removed:
		log.Info("removed an orphaned resource")
	case o.Doubtful:
		log.Warn("keeping a resource that the management data does not know, in case that data is an older copy; see wetdock gc")
	default:
		log.Warn("cannot remove an orphaned resource", "error", o.Error)
	}
}
