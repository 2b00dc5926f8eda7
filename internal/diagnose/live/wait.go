package live

import (
	"context"
	"errors"
	"time"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// resyncInterval is how often a diagnosis is repeated when nothing changes, since time passes and closed ports are retried.
const resyncInterval = 100 * time.Millisecond

// Diagnose returns one complete diagnosis.
func (s *Source) Diagnose(ctx context.Context, j *diagnose.Evaluator) (diagnose.Report, error) {
	for {
		began := time.Now()
		report, err := s.Evaluate(j)
		if err != nil || !report.Incomplete {
			return report, err
		}
		if err := s.awaitChange(ctx, time.Since(began), time.Minute); err != nil {
			return report, err
		}
	}
}

// awaitChange waits for a change, at most for limit. It first waits as long as the last diagnosis took, to batch changes.
func (s *Source) awaitChange(ctx context.Context, took, limit time.Duration) error {
	select {
	case <-time.After(took):
	case <-ctx.Done():
	}
	select {
	case <-s.changed:
	case <-time.After(limit):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Follower receives each report of Follow.
type Follower struct {
	// See gets each complete report, and returns true to stop following.
	See func(diagnose.Report) bool
	// Lost gets the error when a cluster that has answered stops answering. Follow keeps retrying.
	Lost func(error)
}

// Follow repeats the diagnosis until f stops it or ctx is cancelled. It returns the last complete report, if any. If ctx
// is cancelled while the cluster is unreachable, it returns the UnreachableError.
func (s *Source) Follow(ctx context.Context, j *diagnose.Evaluator, f Follower) (last diagnose.Report, _ error) {
	for {
		began := time.Now()
		report, err := s.Evaluate(j)
		lost, _ := errors.AsType[*UnreachableError](err)
		switch {
		case lost != nil && (lost.Credentials || last.Verdict == ""):
			return last, err
		case lost != nil:
			f.Lost(err)
		case !report.Incomplete:
			last = report
			if f.See(report) {
				return last, nil
			}
		}
		took := time.Since(began)
		if ended := s.awaitChange(ctx, took, max(resyncInterval, 10*took)); ended != nil {
			if lost != nil {
				return last, err
			}
			return last, ended
		}
	}
}
