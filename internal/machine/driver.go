package machine

import (
	"context"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// Driver runs the machines that the service creates. Every call is safe to repeat.
type Driver interface {
	// EnsureMachine starts a machine and reports on its agent. Without mayRestart, a running machine keeps its mounts.
	EnsureMachine(ctx context.Context, c *v1.Cluster, m *v1.Machine, mayRestart bool) ([]supervise.Status, error)
	// NeedsRestart reports whether a machine runs with other mounts than its cluster asks for.
	NeedsRestart(c *v1.Cluster, m *v1.Machine) bool
	// CanRestart returns why a machine would not start with the mounts that its cluster asks for.
	CanRestart(c *v1.Cluster, m *v1.Machine) error
	// RequestStop begins a graceful shutdown, and reports whether the machine still runs.
	RequestStop(id string) (running bool, err error)
	// KillMachine stops a machine at once, and keeps its files.
	KillMachine(ctx context.Context, id string) error
	// RemoveMachine deletes a machine. Of its volumes, it deletes only those in erase.
	RemoveMachine(ctx context.Context, id string, erase ...string) error

	// Token returns the join token that a machine's agent has been given.
	Token(id string) (jointoken.Token, error)
	PutToken(id string, t jointoken.Token) error
	RemoveToken(id string) error
	// LostIdentity reports whether a machine's agent must join again.
	LostIdentity(id string) bool
	// LastWarning returns the agent's last warning, if it has logged one.
	LastWarning(ctx context.Context, id string) string

	// Disk holds the machines' volumes.
	Disk() ondisk.Machines
}
