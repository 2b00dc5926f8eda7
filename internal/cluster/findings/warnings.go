// Package findings posts what the diagnosis finds in each hosted cluster as Events, where kubectl and deployment tools show it.
package findings

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
)

// How long a cluster is left alone after a pass.
const (
	// afterChange gathers changes. A pass that takes long earns a longer rest.
	afterChange = time.Second
	// whileWaiting is for what only time or a connection will tell.
	whileWaiting = 5 * time.Second
	whileSettled = time.Minute
	// whileTooLarge is for a cluster whose objects weigh more than maxHeld.
	whileTooLarge = 10 * time.Minute
)

// maxHeld bounds what one cluster's diagnosis takes of the memory that all clusters share.
const maxHeld = 128 << 20

// Poster follows every cluster of a pool.
type Poster struct {
	Guests *clusterclient.Pool

	sights sync.Map // Sight, by *guest.Guest
}

// Start runs until ctx ends. No goroutine outlives it.
func (p *Poster) Start(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	followed := map[*clusterclient.Guest]context.CancelFunc{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		maps.DeleteFunc(followed, func(g *clusterclient.Guest, stop context.CancelFunc) bool {
			select {
			case <-g.Closed():
				stop()
				return true
			default:
				return false
			}
		})
		for _, g := range p.Guests.All() {
			if followed[g] == nil && g.Synced() {
				ctx, stop := context.WithCancel(ctx)
				followed[g] = stop
				wg.Go(func() { p.follow(ctx, g) })
			}
		}
	}, time.Second)
	return nil
}

func (p *Poster) follow(ctx context.Context, g *clusterclient.Guest) {
	// A cluster that is starting needs its API server for other things, and has no cause old enough to post.
	rest := whileWaiting
	for book := newLedger(); pause.For(ctx, rest); {
		rest = p.followWith(ctx, g, book)
	}
}

// followWith ends when the cluster's credentials change or it has grown too large, and tells when to begin again.
func (p *Poster) followWith(ctx context.Context, g *clusterclient.Guest, book *ledger) time.Duration {
	access := g.Access()
	source, err := live.Open(access.REST(), live.Options{Wide: true, MaxBytes: maxHeld})
	if err != nil {
		slog.Error("cannot diagnose a cluster", "error", err)
		return whileSettled
	}
	defer source.Close()
	defer p.sights.Delete(g)
	// Nobody has asked, so pods get a connection only where their objects give reason for doubt.
	judge := &diagnose.Judge{
		Scope: diagnose.Scope{BuiltIn: true, Survey: true, Hooks: true}, Grace: diagnose.DefaultGrace, Probing: diagnose.ProbeDoubtful,
	}
	for g.Access() == access {
		began, rest := time.Now(), whileWaiting
		report, err := source.Judge(judge)
		if errors.Is(err, live.ErrTooLarge) {
			slog.Warn("a cluster has too many objects to diagnose, and gets no Events for now", "cluster", access.ServerName)
			return whileTooLarge
		}
		took := time.Since(began)
		p.note(g, source, report, err)
		if err == nil && !report.Incomplete {
			notices, more := book.due(report.Findings, source, time.Now())
			for _, n := range notices {
				if err := post(ctx, g, n); err != nil && ctx.Err() == nil {
					slog.Debug("cannot post an Event", "object", n.object.Name, "error", err)
				}
			}
			switch {
			case !report.Next.IsZero():
				rest = min(rest, time.Until(report.Next)-afterChange)
			case len(report.Waiting) == 0 && !more:
				rest = whileSettled
			}
		}
		quiet := max(afterChange, 20*took)
		if report.Incomplete {
			quiet = 50*time.Millisecond + 20*took
		}
		if !pause.For(ctx, quiet) || !pause.OrWake(ctx, rest, source.Changed()) {
			break
		}
	}
	return 0
}
