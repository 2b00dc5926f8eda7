//go:build linux

package servicecmd_test

import (
	"testing"

	"github.com/wetdock/wetdock/internal/cli/clitest"
)

func TestServeExitsCleanlyOnASignal(t *testing.T) {
	r := clitest.New(t).Start("serve", "--listen", "127.0.0.2:1")
	r.AwaitStderr("serving on 127.0.0.2:1")
	r.Interrupt()
	r.Exits(0)
}
