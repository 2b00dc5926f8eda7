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

// podStartTimeout is how long a pod may take to start for a restore.
const podStartTimeout = 3 * time.Minute

// Stage implements plane.Restorer. One member gets the data, and the others will rejoin it.
func (r *Runner) Stage(ctx context.Context, id string, snapshot plane.Snapshot) error {
	s, release := r.lockPlane(id)
	defer release()
	s.invalidate()
	if err := s.ensureNamespace(ctx); err != nil {
		return err
	}
	pods, observed, err := s.observe(ctx)
	if err != nil {
		return err
	}
	reached := func(s observation) bool { return s.reached }
	if !slices.ContainsFunc(observed, reached) {
		d, err := snapshot.Describe(ctx)
		if err != nil {
			return err
		}
		pods, observed, err = s.startIdlePods(ctx, d, func(observed []observation) bool { return slices.ContainsFunc(observed, reached) })
		if err != nil {
			return err
		}
	}
	if snapshot.FromOwnDatabase {
		m := slices.IndexFunc(observed, func(s observation) bool { return s.reached && s.HasData })
		if m < 0 {
			return errors.New("no replica that answers has data")
		}
		return s.memberClient(id, pods[m]).Stage(ctx, s.BinariesDir, snapshot)
	}
	m := slices.IndexFunc(observed, reached)
	next := s.membership
	next.Staged, next.DiscardPending = &m, false
	if err := s.saveMembership(ctx, next); err != nil {
		return err
	}
	return s.memberClient(id, pods[m]).Stage(ctx, s.BinariesDir, snapshot)
}

// startIdlePods starts the pods of a new or stopped plane, with no programs in them, and waits until enough of them answer.
func (s *planeState) startIdlePods(
	ctx context.Context, d plane.Description, enough func([]observation) bool,
) (pods map[int]*corev1.Pod, observed []observation, err error) {
	next := s.membership
	if len(next.Members) == 0 {
		next.Members = []assignment{{Role: member.Idle}}
	}
	if next.Mode == stopped {
		next.Mode = parked
	}
	if err := s.saveMembership(ctx, next); err != nil {
		return nil, nil, err
	}
	for began := time.Now(); ; {
		pods, observed, err = s.observe(ctx)
		if err == nil {
			descriptions := slices.Repeat([]plane.Description{d}, len(observed))
			err = errors.Join(s.syncDesiredStates(ctx, descriptions, observed, pods), s.ensureWorkloads(ctx, pods))
		}
		if err != nil || enough(observed) {
			return pods, observed, err
		}
		m := slices.IndexFunc(observed, func(s observation) bool { return !s.reached })
		if why := s.whyUnreachable(ctx, m, pods[m]); why.Final || time.Since(began) > podStartTimeout || !pause.For(ctx, 200*time.Millisecond) {
			return nil, nil, errors.New(why.Message)
		}
	}
}

// Swap implements plane.Restorer.
func (r *Runner) Swap(ctx context.Context, id string) error {
	s, release := r.lockPlane(id)
	defer release()
	if err := s.ensureNamespace(ctx); err != nil || s.membership.Staged == nil {
		return err
	}
	m := *s.membership.Staged
	pods, observed, err := s.observe(ctx)
	if err == nil && !observed[m].reached {
		pods, observed, err = s.startIdlePods(ctx, s.desired[m].Description, func(observed []observation) bool { return observed[m].reached })
	}
	if err != nil || !observed[m].Staged && observed[m].holdsData() {
		return err
	}
	// All members stop first, or some would keep accepting writes to the data that is being replaced.
	next := s.membership
	next.Members = slices.Repeat([]assignment{{Role: member.Idle}}, len(observed))
	if err := s.saveMembership(ctx, next); err != nil {
		return err
	}
	if err := s.syncDesiredStates(ctx, slices.Repeat([]plane.Description{s.desired[m].Description}, len(observed)), observed, pods); err != nil {
		return err
	}
	for other := range observed {
		if other != m && observed[other].Accepted != s.desired[other].Serial {
			err = errors.Join(err, s.recreateMember(ctx, other, pods[other]))
		}
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	if err := s.memberClient(id, pods[m]).Swap(ctx); err != nil {
		return fmt.Errorf("replica %d: %w", m, err)
	}
	return s.saveMembership(ctx, s.membership.with(m, assignment{Role: member.Serve}))
}

// Discard implements plane.Restorer. It only stores the request, since the member may not be running.
func (r *Runner) Discard(ctx context.Context, id string) error {
	s, release := r.lockPlane(id)
	defer release()
	if err := s.ensureNamespace(ctx); err != nil || s.membership.Staged == nil {
		return err
	}
	next := s.membership
	next.DiscardPending = true
	return s.saveMembership(ctx, next)
}

func (s *planeState) discard(ctx context.Context, observed []observation, pods map[int]*corev1.Pod) {
	m := *s.membership.Staged
	next := s.membership
	if !observed[m].reached {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	err := s.memberClient(s.id, pods[m]).Discard(ctx)
	next.Staged, next.DiscardPending = nil, false
	if err == nil {
		err = s.saveMembership(ctx, next)
	}
	if err != nil {
		slog.Warn("cannot delete the data from before a restore yet", "plane", s.id, "error", err)
	}
}

// HasData implements plane.Restorer. For a member that does not answer, the stored membership decides.
func (r *Runner) HasData(ctx context.Context, id string) (bool, error) {
	s, release := r.lockPlane(id)
	defer release()
	if err := s.ensureNamespace(ctx); err != nil {
		return false, err
	}
	_, observed, err := s.observe(ctx)
	return slices.ContainsFunc(observed, func(s observation) bool { return s.Role == member.Serve && (s.HasData || !s.reached) }), err
}
