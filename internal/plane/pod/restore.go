//go:build linux

package pod

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

// wakeTime is how long a pod may take to start for a restore.
const wakeTime = 3 * time.Minute

// Stage implements plane.Restorer. One member gets the data, and the others will join it anew.
func (r *Runner) Stage(ctx context.Context, id string, snapshot plane.Snapshot) error {
	s, release := r.hold(id)
	defer release()
	s.forget()
	if err := s.refresh(ctx); err != nil {
		return err
	}
	pods, seen, err := s.observe(ctx)
	if err != nil {
		return err
	}
	reached := func(s sight) bool { return s.reached }
	if !slices.ContainsFunc(seen, reached) {
		d, err := snapshot.Describe(ctx)
		if err != nil {
			return err
		}
		if pods, seen, err = s.wake(ctx, d, func(seen []sight) bool { return slices.ContainsFunc(seen, reached) }); err != nil {
			return err
		}
	}
	if snapshot.Own {
		m := slices.IndexFunc(seen, func(s sight) bool { return s.reached && s.HasData })
		if m < 0 {
			return errors.New("no replica that answers has data")
		}
		return s.member(id, pods[m]).Stage(ctx, s.Programs, snapshot)
	}
	m, next := slices.IndexFunc(seen, reached), s.roster
	next.Staged, next.Spent = &m, false
	if err := s.save(ctx, next); err != nil {
		return err
	}
	return s.member(id, pods[m]).Stage(ctx, s.Programs, snapshot)
}

// wake starts the pods of a plane that is new or stopped, with no programs in them, and waits until enough answer.
func (s *site) wake(ctx context.Context, d plane.Description, enough func([]sight) bool) (pods map[int]*corev1.Pod, seen []sight, err error) {
	next := s.roster
	if len(next.Seats) == 0 {
		next.Seats = []seat{{Role: member.Idle}}
	}
	if next.Mode == stopped {
		next.Mode = parked
	}
	if err := s.save(ctx, next); err != nil {
		return nil, nil, err
	}
	for began := time.Now(); ; {
		if pods, seen, err = s.observe(ctx); err == nil {
			err = errors.Join(s.instruct(ctx, slices.Repeat([]plane.Description{d}, len(seen)), seen, pods), s.place(ctx, pods))
		}
		if err != nil || enough(seen) {
			return pods, seen, err
		}
		m := slices.IndexFunc(seen, func(s sight) bool { return !s.reached })
		if why := s.whyAway(ctx, m, pods[m]); why.Final || time.Since(began) > wakeTime || !pause.For(ctx, 200*time.Millisecond) {
			return nil, nil, errors.New(why.Message)
		}
	}
}

// Swap implements plane.Restorer.
func (r *Runner) Swap(ctx context.Context, id string) error {
	s, release := r.hold(id)
	defer release()
	if err := s.refresh(ctx); err != nil || s.roster.Staged == nil {
		return err
	}
	m := *s.roster.Staged
	pods, seen, err := s.observe(ctx)
	if err == nil && !seen[m].reached {
		pods, seen, err = s.wake(ctx, s.orders[m].Description, func(seen []sight) bool { return seen[m].reached })
	}
	if err != nil || !seen[m].Staged && seen[m].holdsData() {
		return err
	}
	// All stop first, or some would go on taking writes for the data that is given up.
	next := s.roster
	next.Seats = slices.Repeat([]seat{{Role: member.Idle}}, len(seen))
	if err := s.save(ctx, next); err != nil {
		return err
	}
	if err := s.instruct(ctx, slices.Repeat([]plane.Description{s.orders[m].Description}, len(seen)), seen, pods); err != nil {
		return err
	}
	for other := range seen {
		if other != m && seen[other].Ordered != s.orders[other].Serial {
			err = errors.Join(err, s.renew(ctx, other, pods[other]))
		}
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := s.member(id, pods[m]).Swap(ctx); err != nil {
		return fmt.Errorf("replica %d: %w", m, err)
	}
	return s.save(ctx, s.roster.with(m, seat{Role: member.Serve}))
}

// Discard implements plane.Restorer. It only notes the wish, since the member may not run.
func (r *Runner) Discard(ctx context.Context, id string) error {
	s, release := r.hold(id)
	defer release()
	if err := s.refresh(ctx); err != nil || s.roster.Staged == nil {
		return err
	}
	next := s.roster
	next.Spent = true
	return s.save(ctx, next)
}

func (s *site) discard(ctx context.Context, seen []sight, pods map[int]*corev1.Pod) {
	m, next := *s.roster.Staged, s.roster
	if !seen[m].reached {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err := s.member(s.id, pods[m]).Discard(ctx)
	if next.Staged, next.Spent = nil, false; err == nil {
		err = s.save(ctx, next)
	}
	if err != nil {
		slog.Warn("cannot delete the data from before a restore yet", "plane", s.id, "error", err)
	}
}

// HasData implements plane.Restorer. A member that does not answer is taken to have what the roster says.
func (r *Runner) HasData(ctx context.Context, id string) (bool, error) {
	s, release := r.hold(id)
	defer release()
	if err := s.refresh(ctx); err != nil {
		return false, err
	}
	_, seen, err := s.observe(ctx)
	return slices.ContainsFunc(seen, func(s sight) bool { return s.Role == member.Serve && (s.HasData || !s.reached) }), err
}
