// Package findings posts each hosted cluster's diagnosis findings as Events, where kubectl and deployment tools show them.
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

// These are the delays between two diagnoses of a cluster.
const (
	// changeDelay batches changes. A slow diagnosis is followed by a longer delay.
	changeDelay = time.Second
	// waitingInterval applies while a result depends on time passing or on a connection.
	waitingInterval = 5 * time.Second
	settledInterval = time.Minute
	// tooLargeCooldown applies to a cluster whose objects exceed maxCacheBytes.
	tooLargeCooldown = 10 * time.Minute
)

// maxCacheBytes limits the memory for one cluster's diagnosis, because all clusters share the service's memory.
const maxCacheBytes = 128 << 20

// Poster diagnoses every cluster of a pool, and posts the findings.
type Poster struct {
	ClusterClients *clusterclient.Pool

	diagnoses sync.Map // Diagnosis, by *clusterclient.Client
}

// Start runs until ctx is canceled. No goroutine outlives it.
func (p *Poster) Start(ctx context.Context) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	watched := map[*clusterclient.Client]context.CancelFunc{}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		maps.DeleteFunc(watched, func(api *clusterclient.Client, stop context.CancelFunc) bool {
			select {
			case <-api.Closed():
				stop()
				return true
			default:
				return false
			}
		})
		for _, api := range p.ClusterClients.All() {
			if watched[api] == nil && api.Synced() {
				ctx, stop := context.WithCancel(ctx)
				watched[api] = stop
				wg.Go(func() { p.watch(ctx, api) })
			}
		}
	}, time.Second)
	return nil
}

func (p *Poster) watch(ctx context.Context, api *clusterclient.Client) {
	// A starting cluster needs its API server for other things, and has no finding old enough to post.
	delay := waitingInterval
	for limiter := newThrottle(); pause.For(ctx, delay); {
		delay = p.watchOnce(ctx, api, limiter)
	}
}

// watchOnce returns when the cluster's credentials change or the cluster grows too large. It returns the delay before the next attempt.
func (p *Poster) watchOnce(ctx context.Context, api *clusterclient.Client, limiter *throttle) time.Duration {
	access := api.Access()
	source, err := live.Open(access.REST(), live.Options{Wide: true, MaxBytes: maxCacheBytes})
	if err != nil {
		slog.Error("cannot diagnose a cluster", "error", err)
		return settledInterval
	}
	defer source.Close()
	defer p.diagnoses.Delete(api)
	// No user asked for this diagnosis, so pods are probed only where their objects suggest a problem.
	judge := &diagnose.Evaluator{
		Scope: diagnose.Scope{BuiltIn: true, Survey: true, Hooks: true}, Grace: diagnose.DefaultGrace, Probing: diagnose.ProbeUndeclared,
	}
	for api.Access() == access {
		began := time.Now()
		delay := waitingInterval
		report, err := source.Evaluate(judge)
		if errors.Is(err, live.ErrTooLarge) {
			slog.Warn("a cluster has too many objects to diagnose, and gets no Events for now", "cluster", access.ServerName)
			return tooLargeCooldown
		}
		took := time.Since(began)
		p.saveDiagnosis(api, source, report, err)
		if err == nil && !report.Incomplete {
			events, more := limiter.due(report.Findings, source, time.Now())
			for _, n := range events {
				if err := post(ctx, api, n); err != nil && ctx.Err() == nil {
					slog.Debug("cannot post an Event", "object", n.object.Name, "error", err)
				}
			}
			switch {
			case !report.Next.IsZero():
				delay = min(delay, time.Until(report.Next)-changeDelay)
			case len(report.Waiting) == 0 && !more:
				delay = settledInterval
			}
		}
		minDelay := max(changeDelay, 20*took)
		if report.Incomplete {
			minDelay = 50*time.Millisecond + 20*took
		}
		if !pause.For(ctx, minDelay) || !pause.OrWake(ctx, delay, source.Changed()) {
			break
		}
	}
	return 0
}
