package progress

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
)

// Waiter shows the progress of work that the service does. The work continues if the wait ends.
type Waiter struct {
	report  *Reporter
	pending string
}

// Show displays the pending step, and remembers it for the timeout's message.
func (w *Waiter) Show(pending string) {
	w.pending = pending
	w.report.Pending(pending)
}

// ShowRetry displays an error after which the watch continues.
func (w *Waiter) ShowRetry(err error) { w.Show("trying again: " + err.Error()) }

// Await runs watch until it returns, the timeout expires or the user presses Ctrl-C. In the last two cases, the error names
// the goal and a command that checks on it.
func (r *Reporter) Await(
	ctx context.Context, timeout cliflag.Duration, goal, check string, watch func(context.Context, *Waiter) error,
) error {
	bounded, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	defer cancel()
	w := &Waiter{report: r, pending: "no answer from the service yet"}
	err := watch(bounded, w)
	r.Clear()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return &clierr.ExitError{
			Code: clierr.ExitInterrupted, Message: fmt.Sprintf("stopped waiting for %s\nThe work continues; see %s", goal, check),
		}
	case errors.Is(err, context.DeadlineExceeded):
		return &clierr.ExitError{
			Code:    clierr.ExitTimeout,
			Message: fmt.Sprintf("timed out after %s waiting for %s (%s)\nThe work continues; see %s", &timeout, goal, w.pending, check),
		}
	}
	return err
}
