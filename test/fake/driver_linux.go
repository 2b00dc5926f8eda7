package fake

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// Driver is a machine.Driver whose machines are fake agents. Their volumes are real directories.
type Driver struct {
	t      testing.TB
	runner *Runner
	disk   ondisk.Machines

	mu     sync.Mutex
	tokens map[string]jointoken.Token
	agents map[string]*Agent
	broken bool
}

// NewDriver keeps the machines' directories in disk.
func NewDriver(t testing.TB, runner *Runner, disk ondisk.Machines) *Driver {
	return &Driver{t: t, runner: runner, disk: disk, tokens: map[string]jointoken.Token{}, agents: map[string]*Agent{}}
}

// AgentWarning is what the agents of a broken Driver have logged.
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

// EnsureMachine implements machine.Driver.
func (d *Driver) EnsureMachine(_ context.Context, _ *v1.Cluster, m *v1.Machine, _ bool) ([]supervise.Status, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if agent := d.agents[m.Spec.ID]; agent != nil {
		agent.Start()
	} else if !d.broken {
		agent, err := Join(d.t, d.runner, d.tokens[m.Spec.ID], m.Spec.NodeName)
		if err != nil {
			return nil, err
		}
		d.agents[m.Spec.ID] = agent
	}
	return []supervise.Status{{Name: "agent", Running: true}}, nil
}

// NeedsRestart implements machine.Driver.
func (*Driver) NeedsRestart(*v1.Cluster, *v1.Machine) bool { return false }

// CanRestart implements machine.Driver.
func (*Driver) CanRestart(*v1.Cluster, *v1.Machine) error { return nil }

// RequestStop implements machine.Driver.
func (d *Driver) RequestStop(id string) (running bool, err error) {
	if agent := d.Agent(id); agent != nil {
		agent.Stop()
	}
	return false, nil
}

// KillMachine implements machine.Driver.
func (d *Driver) KillMachine(_ context.Context, id string) error {
	_, err := d.RequestStop(id)
	return err
}

// RemoveMachine implements machine.Driver.
func (d *Driver) RemoveMachine(ctx context.Context, id string, erase ...string) error {
	err := d.KillMachine(ctx, id)
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.agents, id)
	delete(d.tokens, id)
	for _, name := range erase {
		err = errors.Join(err, d.disk.Erase(id, name))
	}
	return errors.Join(err, d.disk.Clear(id))
}

// Token implements machine.Driver.
func (d *Driver) Token(id string) (jointoken.Token, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t, ok := d.tokens[id]; ok {
		return t, nil
	}
	return jointoken.Token{}, fs.ErrNotExist
}

// PutToken implements machine.Driver.
func (d *Driver) PutToken(id string, t jointoken.Token) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tokens[id] = t
	return nil
}

// RemoveToken implements machine.Driver.
func (d *Driver) RemoveToken(id string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.tokens, id)
	return nil
}

// LostIdentity implements machine.Driver.
func (*Driver) LostIdentity(string) bool { return false }

// LastWarning implements machine.Driver.
func (*Driver) LastWarning(context.Context, string) string { return AgentWarning }

// Disk implements machine.Driver.
func (d *Driver) Disk() ondisk.Machines { return d.disk }
