//go:build !linux

package system

import "github.com/wetdock/wetdock/internal/cli/host"

// New returns nil, because wetdock is only a client on this system.
func New() host.Host { return nil }

// SandboxInit runs nothing, because this system has no sandboxes.
func SandboxInit([]string) (code int, ran bool) { return 0, false }
