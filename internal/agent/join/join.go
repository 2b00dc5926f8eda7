// Package join makes a Linux host a node of a cluster, and restores the host when it leaves.
package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/agent"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/systemd"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

const (
	unitName = "wetdock-agent.service"
	// maxSkew is well inside the hour by which certificates are backdated.
	maxSkew = 10 * time.Minute
)

var errNeedRoot = errors.New("this needs root, to run containers; run it with sudo")

// Options are the arguments of node join.
type Options struct {
	Dir, Token, Name string
	// Foreground makes this process the agent. System allows a systemd unit to be installed.
	Foreground, System bool
	Progress           func(string)
	Log                io.Writer
}

// Join returns once the node is Ready, or turns this process into the agent. A join that is refused leaves nothing behind.
func Join(ctx context.Context, o Options) error {
	t, err := jointoken.Parse(o.Token)
	if err != nil {
		return err
	}
	// An abstract socket is a lock that leaves no file. Without a lock, the loser of two joins would erase the winner's state.
	lock, err := net.Listen("unix", "@wetdock-join")
	if err != nil {
		return errors.New("another wetdock node join is already running on this machine; wait for it")
	}
	defer lock.Close()
	if err := o.checkPreconditions(); err != nil {
		return err
	}
	if err := preflight.PrepareProcess(); err != nil {
		return err
	}
	hostname, _ := os.Hostname() // The service refuses an empty name, and says what to do.
	name := strings.ToLower(cmp.Or(o.Name, hostname))
	service := remote.WithToken(t)
	defer service.Close()
	offer, err := o.check(ctx, service, name)
	if err != nil {
		return err
	}
	dir := state.Dir(o.Dir)
	identity, err := o.install(ctx, service, t, name, offer)
	if err != nil {
		return errors.Join(err, erase(dir))
	}
	o.Progress(fmt.Sprintf("Joined cluster %s as %s.", offer.ClusterName, name))
	command := []string{filepath.Join(dir.Bin(), agentapi.FileWetdock), "agent", "--home", o.Dir}
	if o.Foreground {
		// This takes the token out of the process's arguments, too.
		return syscall.Exec(command[0], command, os.Environ())
	}
	unit := systemd.Unit{Name: unitName, Description: "wetdock agent", Command: command, Env: agentapi.ProxyEnvironment(), KeepChildren: true}
	if _, err = systemd.Install(ctx, unit); err == nil {
		err = systemd.Start(ctx, unitName)
	}
	if err != nil {
		return errors.Join(err, Leave(context.WithoutCancel(ctx), o.Dir, true, func(string) {}))
	}
	o.Progress("Enabled " + unitName + ": the node returns after a reboot. To undo that: sudo wetdock node leave")
	return awaitReady(ctx, identity, o.Progress)
}

func (o Options) checkPreconditions() error {
	dir := state.Dir(o.Dir)
	if os.Geteuid() != 0 {
		return errNeedRoot
	}
	if id, err := dir.ReadIdentity(); err == nil {
		return fmt.Errorf("this machine has already joined a cluster at %s; run wetdock node leave first, which keeps its volumes, or wetdock agent if its agent is stopped",
			id.FrontDoor)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("this machine has already joined a cluster, but %w; to start anew, run wetdock node leave", err)
	}
	if _, err := os.Stat(dir.Footprint()); err != nil {
		// Leaving deletes these paths, or joining adopts them, so they must not be someone else's.
		for _, entry := range append(dir.Entries(), dir.Volumes()) {
			if _, err := os.Lstat(entry); err == nil && (entry != dir.Volumes() || !holdsOnlyVolumes(dir)) {
				return fmt.Errorf("%s exists, and is not a wetdock agent's; choose an empty directory as WETDOCK_HOME", entry)
			}
		}
		if inUse, _ := os.ReadDir(state.KubeletDir); len(inUse) > 0 {
			return fmt.Errorf("this machine is already a node: %s holds a kubelet's data; leave that cluster first, or move the directory away",
				state.KubeletDir)
		}
	}
	switch {
	case strings.ContainsAny(o.Dir, ",:"):
		return fmt.Errorf("overlayfs cannot use the path %s, which has a comma or colon; choose another WETDOCK_HOME", o.Dir)
	case o.Foreground:
	case !o.System:
		return errors.New("with WETDOCK_HOME set, no unit is installed; add --foreground, or unset it")
	case !systemd.Booted():
		return errors.New("this machine has no systemd to keep the agent running; add --foreground, and have its init run wetdock agent at boot")
	}
	return nil
}

// check runs the checks of the service and of the host, and changes neither.
func (o Options) check(ctx context.Context, service *remote.Client, name string) (offer agentapi.Offer, err error) {
	request := agentapi.JoinRequest{Name: name, Architecture: runtime.GOARCH}
	if err := service.Do(ctx, remote.Call{Route: agentapi.RouteOffer, Body: request}, &offer); err != nil {
		return offer, err
	}
	if err := checkClock(time.Now(), offer.Now); err != nil {
		return offer, err
	}
	needs := preflight.Needs{Home: o.Dir, Joined: true, Ranges: offer.Ranges, MemoryBytes: 256 << 20, DiskBytes: 1 << 30}
	for _, f := range offer.Files {
		needs.DiskBytes += f.Size
	}
	warnings, err := preflight.Check(ctx, needs)
	for _, warning := range warnings {
		o.Progress("warning: " + warning)
	}
	return offer, err
}

func checkClock(here, there time.Time) error {
	skew := here.Sub(there)
	if skew.Abs() <= maxSkew {
		return nil
	}
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	return fmt.Errorf("this machine's clock is %v %s the service's, which says %s, so certificates would fail; set the wrong one, as with: timedatectl set-ntp true",
		skew.Abs().Round(time.Second), direction, there.UTC().Format(time.DateTime+" MST"))
}

// install enrols last, so that a failure before that leaves nothing in the service either.
func (o Options) install(
	ctx context.Context, service *remote.Client, t jointoken.Token, name string, offer agentapi.Offer,
) (id state.Identity, err error) {
	dir := state.Dir(o.Dir)
	if err := saveFootprint(dir); err != nil {
		return id, err
	}
	store := &binaries.Store{Dir: dir.Binaries()}
	if self, err := os.Executable(); err == nil {
		_, _ = store.Add(agentapi.FileWetdock, self) // This saves a download if the service has the same binary.
	}
	if err := service.Fetch(ctx, store, offer.Files, o.Progress); err != nil {
		return id, err
	}
	if err := agent.LinkBinaries(dir, store, offer.Files); err != nil {
		return id, err
	}
	if id, err = service.Enrol(ctx, t.FrontDoor, name); err != nil {
		return id, err
	}
	return id, dir.SaveIdentity(id)
}

func awaitReady(ctx context.Context, id state.Identity, progress func(string)) error {
	service := remote.AsMachine(func() state.Identity { return id })
	defer service.Close()
	err := watchReadiness(ctx, service, 20*time.Minute, progress, func(r agentapi.Readiness) bool { return r.Ready })
	if err != nil {
		return fmt.Errorf("the machine has joined, but is not Ready yet (see journalctl -u %s): %w", unitName, err)
	}
	return nil
}

// watchReadiness shows the machine's readiness until done reports true, or until the machine is removed, which is an error.
func watchReadiness(
	ctx context.Context, service *remote.Client, timeout time.Duration, progress func(string), done func(agentapi.Readiness) bool,
) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for shown := ""; ; {
		var r agentapi.Readiness
		err := service.Do(ctx, remote.Call{Route: agentapi.RouteReadiness}, &r)
		switch {
		case remote.IsGone(err), err == nil && done(r):
			return err
		case err == nil && !r.Ready && r.Message != shown:
			shown = r.Message
			progress("  " + shown)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
	}
}
