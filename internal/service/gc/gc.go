// Package gc compares the host with the records, and removes what carries the service's mark and has no owner.
//
// Everything is recorded before it is made. So gc looks at the host first and at the records afterwards,
// and whatever it has seen without a record is not being made, but left over. It never erases a volume: that gets a record.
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

// Collector looks after one service's host.
type Collector struct {
	Home      home.Home
	ServiceID string
	Records   *management.Records
	Guests    *clusterclient.Pool
	Volumes   *volume.Gate
	// Planes is set for an installation. It is surveyed in place of the host's links and cgroups.
	Planes Planes
	// Images is set for an installation, whose loaded images may be in no folder of this host.
	Images *loadedimages.Archives
	// SyncEdge returns once the host's rules, routes and announced addresses are those that the records call for.
	SyncEdge func(context.Context) error
	// Started is when this run of the service began. A scratch file from before then has nobody to finish it.
	Started time.Time

	mu sync.Mutex // held for a whole collection
}

// Options say how far a collection goes.
type Options struct {
	DryRun bool
	// Doubtful removes even what may have no owner only because the records are an older copy.
	Doubtful bool
}

// thing is something that the service has made.
type thing struct {
	kind, name string
	owner      owner
	remove     func(context.Context) error
	// parts lists what goes with it, such as a cgroup's processes. It may be nil.
	parts func() []userapi.Orphan
}

// Collect returns what has no owner, and what became of it. It removes nothing if the records seem lost.
func (c *Collector) Collect(ctx context.Context, o Options) ([]userapi.Orphan, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.Guests.IDs()
	busy, err := c.busy(ctx)
	if err != nil {
		return nil, err
	}
	machines := c.Volumes.Disk.IDs()
	things, err := c.survey(ctx)
	if err != nil {
		return nil, err
	}
	known, err := c.read(ctx)
	if err != nil {
		return nil, err
	}
	owners := known.owners(c.ServiceID, busy)
	if !o.DryRun {
		// An address is closed before it is free. Rules that cannot be loaded are no reason to keep all else.
		if err := c.SyncEdge(ctx); err != nil && ctx.Err() == nil {
			slog.Warn("cannot make the host's rules follow the records", "error", err)
		}
	}
	for _, id := range machines {
		if !o.DryRun && !owners[owner{machine, id}] {
			if err := c.Volumes.RecordAbandoned(ctx, id, known.volumes.Items); err != nil && ctx.Err() == nil {
				slog.Warn("cannot record the volumes of a machine that has gone", "machine", id, "error", err)
			}
		}
	}
	orphans := []userapi.Orphan{}
	stuck := map[owner]bool{}
	// The records' own things come last: a plane's keys must outlast its data.
	for _, t := range slices.Concat(things, c.archives(ctx), c.surveyRecords(known)) {
		if owners[t.owner] {
			continue
		}
		orphan := userapi.Orphan{Owner: t.owner.String(), Doubtful: known.doubts(t.owner)}
		var parts []userapi.Orphan
		if t.parts != nil {
			parts = t.parts()
		}
		switch {
		case o.DryRun, orphan.Doubtful && !o.Doubtful:
		case stuck[t.owner]:
			orphan.Error = "it waits for the rest of its " + t.owner.kind
		default:
			if err := t.remove(ctx); err != nil {
				orphan.Error, stuck[t.owner] = err.Error(), t.owner != nobody
			}
			orphan.Removed = orphan.Error == ""
		}
		for _, part := range append(parts, userapi.Orphan{Kind: t.kind, Name: t.name}) {
			orphan.Kind, orphan.Name = part.Kind, part.Name
			orphans = append(orphans, orphan)
		}
	}
	for _, id := range open {
		if !owners[owner{cluster, id}] && !o.DryRun {
			c.Guests.Close(id)
		}
	}
	return orphans, nil
}

// Run collects by the clock, and soon after each wake-up, until ctx ends or the records seem lost.
func (c *Collector) Run(ctx context.Context, wake <-chan struct{}) error {
	for last := []userapi.Orphan(nil); ; {
		orphans, err := c.Collect(ctx, Options{})
		if errors.Is(err, ErrLost) {
			return err
		} else if err != nil && ctx.Err() == nil {
			slog.Warn("cannot look for what has no owner", "error", err)
		}
		for _, o := range orphans {
			if !slices.Contains(last, o) {
				tell(o)
			}
		}
		last = orphans
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(15 * time.Second):
		case <-wake:
			time.Sleep(250 * time.Millisecond) // By then, interrupted work has ended.
		}
	}
}

func tell(o userapi.Orphan) {
	log := slog.With("kind", o.Kind, "name", o.Name, "owner", o.Owner)
	switch {
	case o.Removed:
		log.Info("removed what had no owner")
	case o.Doubtful:
		log.Warn("keeping what the records have never known, in case they are an older copy; see wetdock gc")
	default:
		log.Warn("cannot remove what has no owner", "error", o.Error)
	}
}
