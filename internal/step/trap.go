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
	if traps == "" {
		return
	}
	if trail, err := os.OpenFile(filepath.Join(traps, TrailFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err == nil {
		_, _ = trail.WriteString(string(p) + "\n") // The test misses the point, and fails.
		trail.Close()
	}
	if os.Remove(filepath.Join(traps, string(p))) != nil {
		return
	}
	_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	select {} // The signal takes a moment, in which the step must not go on.
}
