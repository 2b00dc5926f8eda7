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

// loadConfig loads the saved configuration, so that the node can start while the service is unreachable.
func (a *agent) loadConfig() {
	var c agentapi.MachineConfig
	if atomicfile.ReadJSON(a.configFile(), &c) == nil && c.Address.IsValid() {
		a.config.Store(&c)
	}
}

// watchConfig long-polls the service for configuration changes.
func (a *agent) watchConfig(ctx context.Context) error {
	retry := backoff{action: "get the configuration", errorFile: a.dir.ConnectError()}
	// The first response is always applied: an older agent may have dropped fields from the saved configuration.
	for revision := ""; ; {
		var c agentapi.MachineConfig
		err := a.service.Do(ctx, remote.Call{Route: agentapi.RouteConfig, Query: url.Values{"after": {revision}}}, &c)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if cleanup := remote.CleanupRequest(err, a.id.MachineID); cleanup != nil {
			return a.acceptCleanupRequest(ctx, cleanup)
		}
		if gone := remote.IsGone(err); gone || err == nil {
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
		delay := retry.next(err, 0)
		if a.removed.Load() {
			delay = time.Minute
		}
		if !pause.For(ctx, delay) {
			return nil
		}
	}
}

// acceptCleanupRequest saves the request first, so that a crash cannot leave the machine half cleaned.
func (a *agent) acceptCleanupRequest(ctx context.Context, cleanup *agentapi.Cleanup) error {
	slog.Info("the cluster was deleted, and the service asks this machine to clean itself up")
	if err := atomicfile.WriteJSON(a.dir.CleanupRequest(), state.CleanupRequest{Format: state.Format, EraseVolumes: cleanup.EraseVolumes}); err != nil {
		slog.Warn("cannot save the cleanup request; the service repeats it until the cleanup is done", "error", err)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	// The call only makes the cluster's deletion wait for this machine.
	_ = a.service.Do(ctx, remote.Call{Route: agentapi.RouteWipeStarted}, nil)
	return ErrCleanupRequested
}

func (a *agent) saveConfig(c agentapi.MachineConfig) error {
	if err := os.MkdirAll(a.dir.Config(), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSON(a.configFile(), c)
}

// reportStatus sends each change of status to the service.
func (a *agent) reportStatus(ctx context.Context) error {
	retry := backoff{action: "report to the service"}
	var sent agentapi.Report
	for {
		var err error
		if now := a.currentReport(); !reflect.DeepEqual(now, sent) && !a.removed.Load() {
			if err = a.service.Do(ctx, remote.Call{Route: agentapi.RouteReport, Body: now}, nil); err == nil {
				sent = now
			}
		}
		if ctx.Err() != nil || !pause.OrWake(ctx, retry.next(err, 5*time.Second), a.reportChanged) {
			return ctx.Err()
		}
	}
}

func (a *agent) currentReport() agentapi.Report {
	r := agentapi.Report{
		Version: version.String(), Endpoints: a.network.Endpoints(), Paths: map[string]string{},
	}
	if failure := supervise.FirstFailure(a.programs.Status()); failure != nil {
		r.Problem, r.FailingProgram = failure.Error(), failure.Name
	}
	for name, path := range a.network.Paths() {
		r.Paths[name] = string(path)
	}
	if c := a.config.Load(); c != nil && !c.Local { // The service reads a local machine's disk itself.
		r.Volumes, _ = ondisk.List(a.dir.Volumes()) // The service asks again before it treats a volume as missing.
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	r.Generation = a.progress.generation
	r.Images = slices.Clone(a.progress.images)
	r.ImageErrors = maps.Clone(a.progress.imageErrors)
	r.ImageRetries = slices.Clone(a.progress.imageRetries)
	r.ImageSerial = a.progress.imageSerial
	r.Problem = cmp.Or(r.Problem, a.progress.problem, a.policyProblem())
	r.Trust = a.progress.trust
	r.Rotation = a.progress.rotation.reached(time.Now())
	return r
}
