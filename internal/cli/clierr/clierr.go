// Package clierr defines the exit codes and the errors that select them.
package clierr

import (
	"fmt"
)

// These are the exit codes other than 0.
const (
	ExitFailed      = 1
	ExitUsage       = 2
	ExitTimeout     = 3
	ExitInterrupted = 130
)

// ExitError is an error with an exit code of its own.
type ExitError struct {
	Code    int
	Message string
}

func (e *ExitError) Error() string { return e.Message }

// Usagef returns an error for wrong usage, which exits with ExitUsage.
func Usagef(format string, args ...any) error {
	return &ExitError{Code: ExitUsage, Message: fmt.Sprintf(format, args...)}
}

// UncheckedError reports that wait or doctor could not check. It exits with ExitUsage, but without the hint about --help.
type UncheckedError struct{ Err error }

func (e UncheckedError) Error() string { return e.Err.Error() }
