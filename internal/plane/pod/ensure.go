//go:build linux

package pod

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

// answerTime is how long a member may take to say how it is.
const answerTime = 3 * time.Second

// Ensure implements plane.Runner.
func (r *Runner) Ensure(ctx context.Context, d plane.Description) (plane.Report, error) {
	s, release := r.hold(d.ID)
	defer release()
	report, err := s.ensure(ctx, d)
	if err != nil {
		report.Obstacle = refusalOf(err)
	}
	return report, err
}

func (s *site) ensure(ctx context.Context, d plane.Description) (plane.Report, error) {
	if err := s.refresh(ctx); err != nil {
		return plane.Report{}, err
	}
	want := s.roster.grown(d.Replicas, d.Founded)
	want.Mode = running
	if err := s.save(ctx, want); err != nil {
		return plane.Report{}, err
	}
	pods, seen, err := s.observe(ctx)
	if err != nil {
		return plane.Report{}, err
	}
	for m := range seen {
		seen[m].stale = !samePrograms(s.orders[m].Description, d)
	}
	errMove := s.move(ctx, seen, pods)
	if errMove != nil && !etcd.TooSoon(errMove) {
		slog.Warn("cannot change a control plane's members", "plane", s.id, "error", errMove)
	}
	descriptions := describe(d, seen, s.orders)
	if err := s.instruct(ctx, descriptions, seen, pods); err != nil {
		return plane.Report{}, err
	}
	for m := range seen {
		seen[m].stale = !samePrograms(descriptions[m], d) || seen[m].Serial != s.orders[m].Serial
	}
	errPlace := s.place(ctx, pods)
	if errPlace != nil && !slices.ContainsFunc(seen, sight.serves) {
		return plane.Report{}, errPlace
	}
	if s.roster.Spent {
		s.discard(ctx, seen, pods)
	}
	report := summarise(seen, func(m int) plane.Obstacle {
		if errPlace != nil {
			return refusalOf(errPlace)
		}
		return s.whyAway(ctx, m, pods[m])
	})
	report.Warnings = s.walls.warnings(pods)
	return report, nil
}

// observe asks every member how it is.
func (s *site) observe(ctx context.Context) (map[int]*corev1.Pod, []sight, error) {
	pods, err := s.pods(ctx, s.id)
	if err != nil {
		return nil, nil, err
	}
	seen := make([]sight, len(s.roster.Seats))
	soon, cancel := context.WithTimeout(ctx, answerTime)
	defer cancel()
	var asking sync.WaitGroup
	for m := range seen {
		if seen[m].seat = s.roster.Seats[m]; runs(pods[m]) {
			asking.Go(func() {
				report, err := s.member(s.id, pods[m]).Report(soon)
				seen[m].Report, seen[m].reached = report, err == nil
			})
		}
	}
	asking.Wait()
	s.remember(seen, pods, time.Now())
	for m := range seen {
		seen[m].lost = seen[m].lost && (seen[m].Role != member.Idle || s.tied(ctx, m, pods[m]))
	}
	return pods, seen, ctx.Err()
}

// tied tells whether a member has a node or a volume, without which there is nothing to give up.
func (s *site) tied(ctx context.Context, m int, pod *corev1.Pod) bool {
	claim := s.blueprint().claim(m)
	return pod != nil && pod.Spec.NodeName != "" || s.Client.Get(ctx, client.ObjectKeyFromObject(claim), claim) == nil && claim.Spec.VolumeName != ""
}

// remember keeps the clocks that say for how long things have been wrong.
func (s *site) remember(seen []sight, pods map[int]*corev1.Pod, now time.Time) {
	var well []int
	for m := range seen {
		if seen[m].serves() {
			well = append(well, m)
		}
		if ails(seen[m], pods[m]) {
			s.ailing[m] = cmp.Or(s.ailing[m], now)
			seen[m].lost = now.Sub(s.ailing[m]) > cmp.Or(s.ReplaceAfter, defaultReplaceAfter)
		} else {
			delete(s.ailing, m)
		}
	}
	s.well.Store(&well)
	if s.unwell = cmp.Or(s.unwell, now); len(well) == len(seen) {
		s.unwell = time.Time{}
	}
}

// ails tells that a member's pod or its etcd does not run. The kubelet's word outweighs the service's own failure to reach it.
func ails(s sight, pod *corev1.Pod) bool {
	if !s.reached {
		return pod == nil || !installation.IsReady(pod)
	}
	return s.Role != member.Idle && !s.Ready && len(s.Missing) == 0 && !slices.ContainsFunc(s.Programs, func(p supervise.Status) bool {
		return p.Name == plane.Etcd && p.Running && !p.Suspended && p.Failures == 0
	})
}

// move takes one step toward a full set of members.
func (s *site) move(ctx context.Context, seen []sight, pods map[int]*corev1.Pod) error {
	store := s.Etcd(s.id)
	var listed listing
	if needsListing(seen) {
		soon, cancel := context.WithTimeout(ctx, answerTime)
		defer cancel()
		if members, err := store.Members(soon); err == nil {
			listed = listingOf(members)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch do, m := next(seen, listed); do {
	case wipe:
		return s.member(s.id, pods[m]).Wipe(ctx)
	case admit:
		return store.AddLearner(ctx, plane.PeerURL(m))
	case join:
		return s.save(ctx, s.roster.with(m, seat{Role: member.Join, Cluster: listed.members()}))
	case promote:
		return store.Promote(ctx, listed[m].ID)
	case settle:
		return s.save(ctx, s.roster.with(m, seat{Role: member.Serve}))
	case expel:
		return store.Remove(ctx, listed[m].ID)
	case retire, renew:
		slog.Warn("replacing a member of a control plane", "plane", s.id, "member", m)
		if err := s.save(ctx, s.roster.with(m, seat{Role: member.Idle})); err != nil || do == retire {
			return err
		}
		seen[m] = sight{}
		return s.renew(ctx, m, pods[m])
	}
	return nil
}

// renew gives up a member's volume and pod, so that it can start on another node. Nothing may count on it any more.
func (s *site) renew(ctx context.Context, m int, pod *corev1.Pod) error {
	delete(s.ailing, m)
	s.unwell = time.Now() // The new claim is due as soon as the old one has gone.
	err := client.IgnoreNotFound(s.Client.Delete(ctx, s.blueprint().claim(m)))
	if pod != nil {
		err = errors.Join(err, s.deletePod(ctx, pod, client.GracePeriodSeconds(0)))
	}
	return err
}
