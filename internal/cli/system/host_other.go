//go:build !linux

package system

import "github.com/wetdock/wetdock/internal/cli/host"

// New returns nil: here wetdock is only a client.
func New() host.Host { return nil }

// SandboxInit runs nothing: there are no sandboxes here.
func SandboxInit([]string) (code int, ran bool) { return 0, false }
