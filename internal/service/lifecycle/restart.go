package lifecycle

import (
	"errors"
	"log/slog"
	"os"
	"syscall"
)

// ErrRestart stops a service that must start again. The management API's CA changes only at a start,
// which also closes every connection that a revoked certificate has opened.
var ErrRestart = errors.New("restarting to replace the management API's CA")

// LogStop logs why the service stops.
func LogStop(err error) {
	if errors.Is(err, ErrRestart) {
		slog.Info(err.Error())
	} else {
		slog.Error("stopping", "error", err)
	}
}

// RestartIfAsked replaces this process with a new service if err is ErrRestart, and otherwise returns err.
func RestartIfAsked(err error) error {
	if !errors.Is(err, ErrRestart) {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(self, os.Args, os.Environ())
}
