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

// Leave has the service drain and remove this machine, and then puts the machine back as it was, except that its volumes stay.
// It needs no service, and may be repeated after a crash.
func Leave(ctx context.Context, folder string, force bool, progress func(string)) error {
	dir := state.Dir(folder)
	if os.Geteuid() != 0 {
		return errNeedRoot
	}
	if _, err := os.Stat(dir.Footprint()); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("this machine has not joined a cluster: %s holds no agent; if it joined with WETDOCK_HOME set, set that again", dir)
	}
	id, unread := dir.ReadIdentity()
	if unread == nil {
		if err := resign(ctx, id, force, progress); err != nil {
			return err
		}
	}
	progress("Stopping the agent and its pods")
	if unitServes(dir) {
		if err := systemd.Uninstall(ctx, unitName); err != nil {
			return err
		}
	}
	lock, err := pidlock.Seize(ctx, dir.Lock(), 30*time.Second)
	if err != nil {
		return err
	}
	defer lock.Close()
	progress("Putting the machine back")
	if err := dismantle(ctx, dir); err != nil {
		return err
	}
	if unread == nil {
		confirm(ctx, id, 0) // The cluster may have been deleted while the agent was stopped.
	}
	if err := errors.Join(eraseOrdered(dir), erase(dir)); err != nil {
		return err
	}
	if kept := keptVolumes(dir); kept != "" {
		progress(kept)
	}
	return nil
}

// dismantle ends all that runs on for a stopped agent.
func dismantle(ctx context.Context, dir state.Dir) error {
	if err := removePods(ctx, dir); err != nil {
		return err
	}
	return errors.Join(podnet.Remove(ctx, dir.Host()), preflight.Restore(dir.Host()))
}

// unitServes tells whether the unit, of which a machine has one, is this folder's.
func unitServes(dir state.Dir) bool { return dir == defaultDir && systemd.Installed(unitName) }

func resign(ctx context.Context, id state.Identity, force bool, progress func(string)) error {
	service := remote.AsMachine(func() state.Identity { return id })
	defer service.Close()
	call := remote.Call{Route: agentapi.RouteLeave}
	if force {
		call.Query = url.Values{"force": {"true"}}
	}
	patience, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	switch err := service.Do(patience, call, nil); {
	case remote.Gone(err):
		return nil
	case err != nil:
		progress(fmt.Sprintf("warning: the service was not told (%v); remove the node there with: wetdock node remove CLUSTER NAME", err))
		return ctx.Err()
	}
	progress("Draining the node")
	if err := watch(ctx, service, 20*time.Minute, progress, func(agentapi.Readiness) bool { return false }); !remote.Gone(err) {
		return fmt.Errorf("the node is not drained yet, so the machine is unchanged; run this again, or add --force: %w", err)
	}
	return nil
}
