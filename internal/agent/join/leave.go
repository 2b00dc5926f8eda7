package join

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"time"

	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/network/podnet"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// Leave asks the service to drain and remove this machine, and then restores the machine to its state from before the
// join. Volumes are kept. Leave works without the service, and may be repeated after a crash.
func Leave(ctx context.Context, agentHome string, force bool, progress func(string)) error {
	dir := state.Dir(agentHome)
	if os.Geteuid() != 0 {
		return errNeedRoot
	}
	if _, err := os.Stat(dir.Footprint()); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("this machine has not joined a cluster: %s holds no agent; if it joined with WETDOCK_HOME set, set that again", dir)
	}
	id, identityErr := dir.ReadIdentity()
	if identityErr == nil {
		if err := deregister(ctx, id, force, progress); err != nil {
			return err
		}
	}
	progress("Stopping the agent and its pods")
	if unitBelongsTo(dir) {
		if err := systemd.Uninstall(ctx, unitName); err != nil {
			return err
		}
	}
	lock, err := pidlock.TakeOver(ctx, dir.Lock(), 30*time.Second)
	if err != nil {
		return err
	}
	defer lock.Close()
	progress("Putting the machine back")
	if err := tearDownNode(ctx, dir); err != nil {
		return err
	}
	if identityErr == nil {
		confirmWipe(ctx, id, 0) // The cluster may have been deleted while the agent was stopped.
	}
	if err := errors.Join(eraseRequestedVolumes(dir), erase(dir)); err != nil {
		return err
	}
	if kept := keptVolumesMessage(dir); kept != "" {
		progress(kept)
	}
	return nil
}

// tearDownNode removes everything that outlives a stopped agent: the pods, the pod network and the raised limits.
func tearDownNode(ctx context.Context, dir state.Dir) error {
	if err := removePods(ctx, dir); err != nil {
		return err
	}
	return errors.Join(podnet.Remove(ctx, dir.Host()), preflight.RestoreLimits(dir.Host()))
}

// unitBelongsTo reports whether the machine's only agent unit runs the agent of this directory.
func unitBelongsTo(dir state.Dir) bool { return dir == defaultDir && systemd.Installed(unitName) }

func deregister(ctx context.Context, id state.Identity, force bool, progress func(string)) error {
	service := remote.AsMachine(func() state.Identity { return id })
	defer service.Close()
	call := remote.Call{Route: agentapi.RouteLeave}
	if force {
		call.Query = url.Values{"force": {"true"}}
	}
	callCtx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	switch err := service.Do(callCtx, call, nil); {
	case remote.IsGone(err):
		return nil
	case err != nil:
		progress(fmt.Sprintf("warning: the service was not told (%v); remove the node there with: wetdock node remove CLUSTER NAME", err))
		return ctx.Err()
	}
	progress("Draining the node")
	if err := watchReadiness(ctx, service, 20*time.Minute, progress, func(agentapi.Readiness) bool { return false }); !remote.IsGone(err) {
		return fmt.Errorf("the node is not drained yet, so the machine is unchanged; run this again, or add --force: %w", err)
	}
	return nil
}
