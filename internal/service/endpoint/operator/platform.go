package operator

import (
	"context"
	"io"
)

// Platform is what the service runs on: a single host, or a host cluster.
type Platform interface {
	// DiskFull reports whether the disk that all clusters share has run out of space.
	DiskFull() bool
	// Components returns the components that have logs. The first is the default.
	Components() []string
	Logs(ctx context.Context, w io.Writer, component string, lines int) error
	// Audit writes the management API's own audit log.
	Audit(ctx context.Context, w io.Writer) error
}
