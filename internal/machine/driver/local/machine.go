package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// AgentProgram is the one program that a machine's init runs.
const AgentProgram = "agent"

// agentDir is the agent's directory inside the machine.
const agentDir state.Dir = "/var/lib/wetdock"

// FrontDoor returns the address at which local machines reach the service.
func (h *Host) FrontDoor() string {
	return netip.AddrPortFrom(ipam.HostAddress(h.Network), h.FrontDoorPort).String()
}

func (h *Host) machineSandbox(id string) sandbox.Sandbox {
	return sandbox.Sandbox{Dir: filepath.Join(h.Home.Machines(), id)}
}

// Disk returns the directory that holds the machines' volumes.
func (h *Host) Disk() ondisk.Machines { return ondisk.Machines(h.Home.Machines()) }

// NeedsRestart reports whether a machine runs with other mounts than its cluster now asks for.
func (h *Host) NeedsRestart(c *v1.Cluster, m *v1.Machine) bool {
	_, restarts := h.machineSandbox(m.Spec.ID).Mounts(h.spec(m.Spec, c.Status.Accepted.LocalMachines))
	return restarts
}

// CanRestart returns an error if a machine would not start with the mounts that its cluster now asks for.
func (h *Host) CanRestart(c *v1.Cluster, m *v1.Machine) error {
	return h.spec(m.Spec, c.Status.Accepted.LocalMachines).CanStart()
}

// EnsureMachine runs a machine behind its cluster's router, and returns the status of its agent.
// Unless mayRestart is set, a running machine keeps its current mounts.
func (h *Host) EnsureMachine(ctx context.Context, c *v1.Cluster, m *v1.Machine, mayRestart bool) ([]supervise.Status, error) {
	ranges, err := management.RangesOf(c)
	if err != nil {
		return nil, err
	}
	routerState, err := h.routerSandbox(c.Status.ID).State()
	if err != nil || !routerState.Running {
		return nil, errors.Join(errors.New("waiting for the cluster's router"), err)
	}
	box := h.machineSandbox(m.Spec.ID)
	if now, err := box.State(); err != nil || !now.Running {
		resolver := "nameserver " + ipam.HostAddress(h.Network).String() + "\n"
		if err := errors.Join(h.RaiseLimits(), h.writeFile(m.Spec.ID, "/etc/resolv.conf", resolver, 0o644)); err != nil {
			return nil, err
		}
	}
	spec := h.spec(m.Spec, c.Status.Accepted.LocalMachines)
	if mounts, restarts := box.Mounts(spec); restarts && !mayRestart {
		spec.Mounts = mounts
	}
	running, err := box.Ensure(ctx, spec)
	if err != nil {
		return nil, err
	}
	address, _ := management.AddressesOf(m)
	return running.Programs, h.router(c.Status.ID, ranges.Nodes, routerState).Plug(ctx, running.NetNS(), address)
}

func (h *Host) spec(m v1.MachineSpec, want v1.LocalMachines) sandbox.Spec {
	spec := sandbox.Spec{
		Name: sandbox.Prefix(h.ServiceID) + "machine-" + m.ID, Init: h.Artifacts.SelfPath(), Kind: sandbox.Machine, Hostname: m.NodeName,
		// The agent finds all its binaries already in its store, and so downloads none.
		Mounts: []sandbox.Mount{{Source: h.Home.Binaries(), Target: agentDir.Binaries(), ReadOnly: true}},
		Limits: Limits(want),
		Programs: []supervise.Program{{
			Name: AgentProgram, Path: path.Join(agentDir.Binaries(), h.Artifacts.Self.Rel()),
			Args: []string{"agent", "--home", string(agentDir)}, Env: []string{state.FrontDoorVariable + "=" + h.FrontDoor()},
			StopTimeout: sandbox.MachineGrace - 5*time.Second,
		}},
	}
	for _, mount := range want.Mounts {
		spec.Mounts = append(spec.Mounts, sandbox.Mount{Source: mount.Source, Target: path.Clean(mount.Target), ReadOnly: mount.ReadOnly})
	}
	return spec
}

// Limits converts a Cluster's limits for each local machine to cgroup limits.
func Limits(want v1.LocalMachines) (limits cgroup.Limits) {
	if want.CPU != nil {
		limits.MilliCPU = want.CPU.MilliValue()
	}
	if want.Memory != nil {
		limits.MemoryBytes = want.Memory.Value()
	}
	return limits
}

// RequestStop asks a machine to stop its pods gracefully and shut down, and reports whether it still runs. KillMachine must follow.
func (h *Host) RequestStop(id string) (running bool, err error) {
	return h.machineSandbox(id).RequestStop()
}

// KillMachine kills a machine's remaining processes, and keeps its files.
func (h *Host) KillMachine(ctx context.Context, id string) error {
	return h.machineSandbox(id).Stop(ctx, 0)
}

// RemoveMachine stops a machine and deletes its files. Of its volumes, it deletes only those in erase.
func (h *Host) RemoveMachine(ctx context.Context, id string, erase ...string) error {
	return h.machineSandbox(id).RemoveWith(ctx, func() (err error) {
		for _, name := range erase {
			err = errors.Join(err, h.Disk().Erase(id, name))
		}
		return errors.Join(err, h.Disk().Clear(id))
	})
}

// Logs reads a machine's logs from the host, which works even while its tunnel is down.
func (h *Host) Logs(ctx context.Context, w io.Writer, id, program string, lines int, follow bool) error {
	dir := h.machineSandbox(id).LogDir()
	if program != AgentProgram {
		dir = filepath.Join(h.machineSandbox(id).Root(), agentDir.Logs())
	}
	return supervise.Tail(ctx, w, dir, program, lines, follow)
}

var warningPattern = regexp.MustCompile(`level=WARN msg=(".*?") error=(.*)`)

// LastWarning returns the last warning among the final lines of the agent's log, or "".
func (h *Host) LastWarning(ctx context.Context, id string) (warning string) {
	var log strings.Builder
	_ = h.Logs(ctx, &log, id, AgentProgram, 5, false) // An agent that never started has none.
	for _, match := range warningPattern.FindAllStringSubmatch(log.String(), -1) {
		warning = fmt.Sprintf("%s: %.400s", strings.Trim(match[1], `"`), strings.ReplaceAll(strings.Trim(match[2], `"`), `\"`, `"`))
	}
	return warning
}

// Token reads the join token that PutToken has written to a machine.
func (h *Host) Token(id string) (t jointoken.Token, err error) {
	err = h.inRoot(id, agentDir.Token(), func(root *os.Root, name string) error {
		text, err := root.ReadFile(name)
		if err == nil {
			t, err = jointoken.Parse(string(text))
		}
		return err
	})
	return t, err
}

// LostIdentity reports whether a machine's identity file is missing or damaged.
func (h *Host) LostIdentity(id string) bool {
	return errors.Is(h.inRoot(id, agentDir.Identity(), func(root *os.Root, name string) error {
		text, err := root.ReadFile(name)
		if err == nil && !json.Valid(text) {
			return fs.ErrNotExist
		}
		return err
	}), fs.ErrNotExist)
}

// PutToken writes a join token for a machine's agent.
func (h *Host) PutToken(id string, t jointoken.Token) error {
	return h.writeFile(id, agentDir.Token(), t.Reveal(), 0o600)
}

// RemoveToken deletes a machine's join token, if it has one.
func (h *Host) RemoveToken(id string) error {
	if err := h.inRoot(id, agentDir.Token(), (*os.Root).Remove); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (h *Host) writeFile(id, file, content string, perm fs.FileMode) error {
	if err := os.MkdirAll(h.machineSandbox(id).Root(), 0o755); err != nil {
		return err
	}
	return h.inRoot(id, file, func(root *os.Root, name string) error {
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		return root.WriteFile(name, []byte(content), perm)
	})
}

// inRoot accesses a machine's file from the host, without following symlinks out of the machine's root.
func (h *Host) inRoot(id, file string, act func(root *os.Root, name string) error) error {
	root, err := os.OpenRoot(h.machineSandbox(id).Root())
	if err != nil {
		return err
	}
	defer root.Close()
	return act(root, strings.TrimPrefix(file, "/"))
}
