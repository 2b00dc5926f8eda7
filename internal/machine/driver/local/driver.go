package local

import (
	"cmp"
	"context"
	"errors"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/machine"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/volume"
)

var startStep = crashpoint.Declare("machine", "start")

// Driver is the machine.Driver that runs each machine in a sandbox on a Host.
type Driver struct{ Host *Host }

func (d Driver) files(m *v1.Machine) machineFiles {
	return machineFiles(d.Host.machineSandbox(m.Spec.ID).Root())
}

// Inspect implements machine.Driver.
func (d Driver) Inspect(c *v1.Cluster, m *v1.Machine) machine.Instance {
	box, spec := d.Host.machineSandbox(m.Spec.ID), d.Host.spec(m.Spec, c.Status.Accepted.LocalMachines)
	instance := machine.Instance{NeedsToken: d.files(m).lacksIdentity(), Blocked: disk.CheckSpace(d.Host.Home.Machines())}
	if !d.Host.MachineDirs().Exists(m.Spec.ID) {
		instance.MissingFiles = box.Dir
	}
	if m.Status.AdmittedAt == nil {
		instance.AgentError = d.files(m).agentError()
	}
	if _, instance.Outdated = box.Mounts(spec); instance.Outdated {
		instance.CannotRestart = spec.CanStart()
	}
	return instance
}

// Ensure implements machine.Driver.
func (d Driver) Ensure(ctx context.Context, c *v1.Cluster, m *v1.Machine, options machine.EnsureOptions) error {
	// On a full disk this fails, and a machine that runs must still be reconciled.
	ownerErr := d.Host.MachineDirs().SetOwner(m.Spec.ID, volume.OwnerOf(m))
	if err := d.files(m).syncToken(ctx, options.Bootstrap); err != nil {
		return err
	}
	err := startStep.RunIf(m.Status.AdmittedAt == nil, func() error { return d.start(ctx, c, m, options.MayRestart) })
	return cmp.Or(err, ownerErr)
}

// start runs a machine behind its cluster's router. Unless mayRestart is set, a running machine keeps its mounts.
func (d Driver) start(ctx context.Context, c *v1.Cluster, m *v1.Machine, mayRestart bool) error {
	h := d.Host
	ranges, err := management.RangesOf(c)
	if err != nil {
		return err
	}
	routerState, err := h.routerSandbox(c.Status.ID).State()
	if err != nil || !routerState.Running {
		return errors.Join(errors.New("waiting for the cluster's router"), err)
	}
	box := h.machineSandbox(m.Spec.ID)
	if now, err := box.State(); err != nil || !now.Running {
		resolver := "nameserver " + ipam.HostAddress(h.Network).String() + "\n"
		if err := errors.Join(h.RaiseLimits(), d.files(m).write("/etc/resolv.conf", resolver, 0o644)); err != nil {
			return err
		}
	}
	spec := h.spec(m.Spec, c.Status.Accepted.LocalMachines)
	if mounts, restarts := box.Mounts(spec); restarts && !mayRestart {
		spec.Mounts = mounts
	}
	running, err := box.Ensure(ctx, spec)
	if err != nil {
		return err
	}
	address, _ := management.AddressesOf(m)
	if err := h.router(c.Status.ID, ranges.Nodes, routerState).Plug(ctx, running.NetNS(), address); err != nil {
		return err
	}
	if failure := supervise.FirstFailure(running.Programs); failure != nil {
		return failure
	}
	return nil
}

// Stop implements machine.Driver.
func (d Driver) Stop(ctx context.Context, m *v1.Machine, graceful bool) (running bool, err error) {
	box := d.Host.machineSandbox(m.Spec.ID)
	if graceful {
		return box.RequestStop()
	}
	return false, box.Stop(ctx, 0)
}

// Remove implements machine.Driver.
func (d Driver) Remove(ctx context.Context, m *v1.Machine, erase ...string) error {
	dirs := d.Host.MachineDirs()
	return d.Host.machineSandbox(m.Spec.ID).RemoveWith(ctx, func() (err error) {
		for _, name := range erase {
			err = errors.Join(err, dirs.Erase(m.Spec.ID, name))
		}
		return errors.Join(err, dirs.Clear(m.Spec.ID))
	})
}
