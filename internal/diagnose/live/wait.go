package live

import (
	"context"
	"errors"
	"time"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// tick is how often things are judged when nothing changes: time passes, and closed ports are tried again.
const tick = 100 * time.Millisecond

// Look returns one complete judgement.
func (s *Source) Look(ctx context.Context, j *diagnose.Judge) (diagnose.Report, error) {
	for {
		began := time.Now()
		report, err := s.Judge(j)
		if err != nil || !report.Incomplete {
			return report, err
		}
		if err := s.rest(ctx, time.Since(began), time.Minute); err != nil {
			return report, err
		}
	}
}

// rest waits for a change, at most for the limit. It first waits as long as the last pass took, so that changes come in batches.
func (s *Source) rest(ctx context.Context, took, limit time.Duration) error {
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

// Follower hears of each judgement while things are followed.
type Follower struct {
	// See returns true when it has seen enough.
	See func(diagnose.Report) bool
	// Lost hears why a cluster that did answer no longer does. It is tried again.
	Lost func(error)
}

// Follow judges again and again, until f has seen enough or ctx ends. It returns the last complete judgement, if any.
// When ctx ends while the cluster is lost, that is the error.
func (s *Source) Follow(ctx context.Context, j *diagnose.Judge, f Follower) (last diagnose.Report, _ error) {
	for {
		began := time.Now()
		report, err := s.Judge(j)
		lost, _ := errors.AsType[*UnreachableError](err)
		switch {
		case lost != nil && (lost.Credentials || last.Verdict == ""):
			return last, err
		case lost != nil:
			f.Lost(err)
		case !report.Incomplete:
			if last = report; f.See(report) {
				return last, nil
			}
		}
		took := time.Since(began)
		if ended := s.rest(ctx, took, max(tick, 10*took)); ended != nil {
			if lost != nil {
				return last, err
			}
			return last, ended
		}
	}
}
