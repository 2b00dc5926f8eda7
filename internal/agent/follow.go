package agent

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

func (a *agent) configFile() string { return filepath.Join(a.dir.Config(), "machine.json") }

// loadConfig lets the node start while the service is away.
func (a *agent) loadConfig() {
	var c agentapi.MachineConfig
	if atomicfile.ReadJSON(a.configFile(), &c) == nil && c.Address.IsValid() {
		a.config.Store(&c)
	}
}

// followConfig waits for the service's news.
func (a *agent) followConfig(ctx context.Context) error {
	pace := pacer{what: "get the configuration"}
	// The first answer is always taken: the saved one may be an older agent's reading of it.
	for revision := ""; ; {
		var c agentapi.MachineConfig
		err := a.service.Do(ctx, remote.Call{Route: agentapi.RouteConfig, Query: url.Values{"after": {revision}}}, &c)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if order := remote.Ordered(err, a.who.MachineID); order != nil {
			return a.takeOrder(ctx, order)
		}
		if gone := remote.Gone(err); gone || err == nil {
			if a.removed.Swap(gone) != gone {
				wake(a.configChanged)
			}
		}
		if err == nil && c.Revision != revision {
			revision = c.Revision
			a.config.Store(&c)
			wake(a.configChanged)
			if err := a.saveConfig(c); err != nil {
				slog.Warn("cannot save the configuration", "error", err)
			}
		}
		delay := pace.after(err, 0)
		if a.removed.Load() {
			delay = time.Minute
		}
		if !pause.For(ctx, delay) {
			return nil
		}
	}
}

// takeOrder records the order first, so that a crash cannot leave the machine half cleaned.
func (a *agent) takeOrder(ctx context.Context, order *agentapi.Cleanup) error {
	slog.Info("the cluster was deleted, and the service orders this machine to clean itself")
	if err := atomicfile.WriteJSON(a.dir.Order(), state.Order{Format: state.Format, EraseVolumes: order.EraseVolumes}); err != nil {
		slog.Warn("cannot record the order; the service repeats it until it is obeyed", "error", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = a.service.Do(ctx, remote.Call{Route: agentapi.RouteWipeStarted}, nil) // It only makes the deletion wait for this machine.
	return ErrOrdered
}

func (a *agent) saveConfig(c agentapi.MachineConfig) error {
	if err := os.MkdirAll(a.dir.Config(), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSON(a.configFile(), c)
}

// report tells the service of each change.
func (a *agent) report(ctx context.Context) error {
	pace := pacer{what: "report to the service"}
	var sent agentapi.Report
	for {
		var err error
		if now := a.currentReport(); !reflect.DeepEqual(now, sent) && !a.removed.Load() {
			if err = a.service.Do(ctx, remote.Call{Route: agentapi.RouteReport, Body: now}, nil); err == nil {
				sent = now
			}
		}
		if ctx.Err() != nil || !pause.OrWake(ctx, pace.after(err, 5*time.Second), a.reportChanged) {
			return ctx.Err()
		}
	}
}

func (a *agent) currentReport() agentapi.Report {
	r := agentapi.Report{Version: version.String(), Endpoints: a.network.Endpoints(), Paths: map[string]string{}, Problem: supervise.Fault(a.programs.Status())}
	for name, path := range a.network.Paths() {
		r.Paths[name] = string(path)
	}
	if c := a.config.Load(); c != nil && !c.Local { // The service reads a local machine's disk itself.
		r.Volumes, _ = ondisk.List(a.dir.Volumes()) // It asks before it takes one for missing.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	r.Generation, r.Images, r.ImageErrors = a.progress.generation, slices.Clone(a.progress.images), maps.Clone(a.progress.imageErrors)
	r.ImageSerial = a.progress.imageSerial
	r.Problem = cmp.Or(r.Problem, a.progress.problem, a.policyProblem())
	r.Trust, r.Rotation = a.progress.trust, a.progress.rotation.reached(time.Now())
	return r
}
