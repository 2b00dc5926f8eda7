package fake

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/machine"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// Driver is a machine.Driver whose machines are fake agents. Their volumes are real directories.
type Driver struct {
	t      testing.TB
	runner *Runner
	disk   ondisk.Machines

	mu     sync.Mutex
	agents map[string]*Agent
	broken bool
}

// NewDriver keeps the machines' directories in disk.
func NewDriver(t testing.TB, runner *Runner, disk ondisk.Machines) *Driver {
	return &Driver{t: t, runner: runner, disk: disk, agents: map[string]*Agent{}}
}

// AgentWarning is what the agents of a broken Driver report.
const AgentWarning = "the agent cannot reach the service"

// SetBroken keeps new machines from joining, or lets them again.
func (d *Driver) SetBroken(broken bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.broken = broken
}

// Agent returns nil for a machine that has not joined, or has been removed.
func (d *Driver) Agent(id string) *Agent {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.agents[id]
}

// Inspect implements machine.Driver.
func (d *Driver) Inspect(_ *v1.Cluster, m *v1.Machine) machine.Instance {
	instance := machine.Instance{NeedsToken: d.Agent(m.Spec.ID) == nil, AgentError: AgentWarning}
	if !d.disk.Exists(m.Spec.ID) {
		instance.MissingFiles = filepath.Join(string(d.disk), m.Spec.ID)
	}
	return instance
}

// Ensure implements machine.Driver.
func (d *Driver) Ensure(ctx context.Context, _ *v1.Cluster, m *v1.Machine, options machine.EnsureOptions) error {
	if err := d.disk.SetOwner(m.Spec.ID, volume.OwnerOf(m)); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if agent := d.agents[m.Spec.ID]; agent != nil {
		agent.Start()
		return nil
	}
	if d.broken || options.Bootstrap == nil {
		return nil
	}
	token, err := options.Bootstrap(ctx)
	if err != nil {
		return err
	}
	agent, err := Join(d.t, d.runner, token, m.Spec.NodeName)
	if err == nil {
		d.agents[m.Spec.ID] = agent
	}
	return err
}

// Stop implements machine.Driver.
func (d *Driver) Stop(_ context.Context, m *v1.Machine, _ bool) (running bool, err error) {
	if agent := d.Agent(m.Spec.ID); agent != nil {
		agent.Stop()
	}
	return false, nil
}

// Remove implements machine.Driver.
func (d *Driver) Remove(ctx context.Context, m *v1.Machine, erase ...string) error {
	_, err := d.Stop(ctx, m, false)
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.agents, m.Spec.ID)
	for _, name := range erase {
		err = errors.Join(err, d.disk.Erase(m.Spec.ID, name))
	}
	return errors.Join(err, d.disk.Clear(m.Spec.ID))
}

// Disk returns the directory that holds the machines and their volumes.
func (d *Driver) Disk() ondisk.Machines { return d.disk }
