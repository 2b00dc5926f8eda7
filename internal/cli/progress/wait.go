package progress

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
)

// Waiter is one wait for work that the service does, and that goes on if the wait ends.
type Waiter struct {
	report  *Reporter
	pending string
}

func (w *Waiter) Show(pending string) {
	w.pending = pending
	w.report.Wait(pending)
}

func (w *Waiter) Lost(err error) { w.Show("trying again: " + err.Error()) }

// Await runs watch until the timeout or Ctrl-C. If either ends it, the error names the goal and a command to check on it.
func (r *Reporter) Await(ctx context.Context, timeout cliflag.Duration, goal, check string, watch func(context.Context, *Waiter) error) error {
	bounded, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	defer cancel()
	w := &Waiter{report: r, pending: "no answer from the service yet"}
	err := watch(bounded, w)
	r.Clear()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return &clierr.ExitError{Code: clierr.ExitInterrupted, Message: fmt.Sprintf("stopped waiting for %s\nThe work goes on; see %s", goal, check)}
	case errors.Is(err, context.DeadlineExceeded):
		return &clierr.ExitError{Code: clierr.ExitTimeout, Message: fmt.Sprintf("timed out after %s waiting for %s (%s)\nThe work goes on; see %s", &timeout, goal, w.pending, check)}
	}
	return err
}
