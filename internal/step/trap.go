//go:build crash

package step

import (
	"os"
	"path/filepath"
	"syscall"
)

var traps = os.Getenv(TrapsVariable)

// pass kills the process if a trap is set at p. Removing the file springs the trap, so it works once.
func pass(p Point) {
	if traps == "" || os.Remove(filepath.Join(traps, string(p))) != nil {
		return
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {} // The signal takes a moment, in which the step must not go on.
}
