package process

import (
	"context"
	"io"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
)

// Audit implements plane.Runner.
func (r *Runner) Audit(ctx context.Context, w io.Writer, id string) error {
	return supervise.Tail(ctx, w, r.Home.PlaneData(id), plane.AuditLog, 0, false)
}
