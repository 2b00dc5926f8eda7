package machine

import (
	"context"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// Driver runs the machines that the service creates. Every call is safe to repeat.
type Driver interface {
	// Inspect reports on a machine, and changes nothing.
	Inspect(c *v1.Cluster, m *v1.Machine) Instance
	// Ensure starts a machine, and may return before it runs. If the machine's agent keeps crashing, the error is a *supervise.Failure.
	Ensure(ctx context.Context, c *v1.Cluster, m *v1.Machine, options EnsureOptions) error
	// Stop stops a machine, and keeps its files. If graceful is set, it only asks the machine to end its pods and then itself,
	// and reports whether it still runs. A call without graceful must follow.
	Stop(ctx context.Context, m *v1.Machine, graceful bool) (running bool, err error)
	// Remove deletes a machine. Of its volumes, it deletes only those in erase.
	Remove(ctx context.Context, m *v1.Machine, erase ...string) error
}

// Instance is what a Driver knows of one machine.
type Instance struct {
	// MissingFiles is where the machine's files should be, if they are not there.
	MissingFiles string
	// NeedsToken reports whether its agent has no identity.
	NeedsToken bool
	// AgentError is why the agent of a machine that is not admitted last failed to reach the service, if it has said so.
	AgentError string
	// Outdated reports whether it must restart to run as its cluster asks. CannotRestart is why that would fail.
	Outdated      bool
	CannotRestart error
	// Blocked is why no machine can start now, such as a full disk.
	Blocked error
}

// EnsureOptions say how a Driver may start a machine.
type EnsureOptions struct {
	// Bootstrap creates a join token, for a machine that holds no valid one. It is nil once the machine has an identity,
	// and the Driver then removes the token from the machine.
	Bootstrap func(context.Context) (jointoken.Token, error)
	// MayRestart lets it restart a machine that is Outdated.
	MayRestart bool
}
