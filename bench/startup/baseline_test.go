//go:build bench && linux

package startup

import (
	"testing"
	"time"

	"github.com/wetdock/wetdock/test/rig"
)

func bareAPIServer(t *testing.T) time.Duration {
	_, took := rig.BareAPIServer(t)
	return took
}

// withRBAC adds the one flag that every real cluster has, and with it the writing of the default roles.
func withRBAC(t *testing.T) time.Duration {
	_, took := rig.BareAPIServer(t, "--authorization-mode=Node,RBAC")
	return took
}
