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

// reportTimeout is how long a member may take to report its status.
const reportTimeout = 3 * time.Second

// Ensure implements plane.Runner.
func (r *Runner) Ensure(ctx context.Context, d plane.Description) (plane.Report, error) {
	s, release := r.lockPlane(d.ID)
	defer release()
	report, err := s.ensure(ctx, d)
	if err != nil {
		report.Obstacle = obstacleOfError(err)
	}
	return report, err
}

func (s *planeState) ensure(ctx context.Context, d plane.Description) (plane.Report, error) {
	if err := s.ensureNamespace(ctx); err != nil {
		return plane.Report{}, err
	}
	want := s.membership.grown(d.Replicas, d.Initialized)
	want.Mode = running
	if err := s.saveMembership(ctx, want); err != nil {
		return plane.Report{}, err
	}
	pods, observed, err := s.observe(ctx)
	if err != nil {
		return plane.Report{}, err
	}
	for m := range observed {
		observed[m].stale = !samePrograms(s.desired[m].Description, d)
	}
	errMove := s.reconcileMembership(ctx, observed, pods)
	if errMove != nil && !etcd.TooSoon(errMove) {
		slog.Warn("cannot change a control plane's members", "plane", s.id, "error", errMove)
	}
	descriptions := descriptionsFor(d, observed, s.desired)
	if err := s.syncDesiredStates(ctx, descriptions, observed, pods); err != nil {
		return plane.Report{}, err
	}
	for m := range observed {
		observed[m].stale = !samePrograms(descriptions[m], d) || observed[m].Serial != s.desired[m].Serial
	}
	errPlace := s.ensureWorkloads(ctx, pods)
	if errPlace != nil && !slices.ContainsFunc(observed, observation.serves) {
		return plane.Report{}, errPlace
	}
	if s.membership.DiscardPending {
		s.discard(ctx, observed, pods)
	}
	report := summarise(observed, func(m int) plane.Obstacle {
		if errPlace != nil {
			return obstacleOfError(errPlace)
		}
		return s.whyUnreachable(ctx, m, pods[m])
	})
	report.Warnings = s.isolation.warnings(pods)
	return report, nil
}

// observe asks every member for its report.
func (s *planeState) observe(ctx context.Context) (map[int]*corev1.Pod, []observation, error) {
	pods, err := s.pods(ctx, s.id)
	if err != nil {
		return nil, nil, err
	}
	observed := make([]observation, len(s.membership.Members))
	callCtx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	var wg sync.WaitGroup
	for m := range observed {
		observed[m].assignment = s.membership.Members[m]
		if isRunning(pods[m]) {
			wg.Go(func() {
				report, err := s.memberClient(s.id, pods[m]).Report(callCtx)
				observed[m].Report, observed[m].reached = report, err == nil
			})
		}
	}
	wg.Wait()
	s.trackHealth(observed, pods, time.Now())
	for m := range observed {
		observed[m].lost = observed[m].lost && (observed[m].Role != member.Idle || s.hasNodeOrVolume(ctx, m, pods[m]))
	}
	return pods, observed, ctx.Err()
}

// hasNodeOrVolume reports whether a member is bound to a node or a volume. Without either, replacing it gains nothing.
func (s *planeState) hasNodeOrVolume(ctx context.Context, m int, pod *corev1.Pod) bool {
	claim := s.manifests().claim(m)
	return pod != nil && pod.Spec.NodeName != "" ||
		s.Client.Get(ctx, client.ObjectKeyFromObject(claim), claim) == nil && claim.Spec.VolumeName != ""
}

// trackHealth updates the times since which the plane and its members have been unhealthy, and marks lost members.
func (s *planeState) trackHealth(observed []observation, pods map[int]*corev1.Pod, now time.Time) {
	var healthy []int
	for m := range observed {
		if observed[m].serves() {
			healthy = append(healthy, m)
		}
		if isDown(observed[m], pods[m]) {
			s.downSince[m] = cmp.Or(s.downSince[m], now)
			observed[m].lost = now.Sub(s.downSince[m]) > cmp.Or(s.ReplaceAfter, defaultReplaceAfter)
		} else {
			delete(s.downSince, m)
		}
	}
	s.healthy.Store(&healthy)
	s.degradedSince = cmp.Or(s.degradedSince, now)
	if len(healthy) == len(observed) {
		s.degradedSince = time.Time{}
	}
}

// isDown reports whether a member's pod or its etcd does not run. If the service cannot reach a pod
// that the kubelet reports as ready, the pod counts as running.
func isDown(s observation, pod *corev1.Pod) bool {
	if !s.reached {
		return pod == nil || !installation.IsReady(pod)
	}
	return s.Role != member.Idle && !s.Ready && len(s.Missing) == 0 && !slices.ContainsFunc(s.Programs, func(p supervise.Status) bool {
		return p.Name == plane.Etcd && p.Running && !p.Suspended && p.Failures == 0
	})
}

// reconcileMembership takes one step toward a full set of members.
func (s *planeState) reconcileMembership(ctx context.Context, observed []observation, pods map[int]*corev1.Pod) error {
	store := s.Etcd(s.id)
	var listed etcdMembers
	if needsMemberList(observed) {
		callCtx, cancel := context.WithTimeout(ctx, reportTimeout)
		defer cancel()
		if members, err := store.Members(callCtx); err == nil {
			listed = etcdMembersOf(members)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch act, m := nextAction(observed, listed); act {
	case wipe:
		return s.memberClient(s.id, pods[m]).Wipe(ctx)
	case addLearner:
		return store.AddLearner(ctx, plane.PeerURL(m))
	case join:
		return s.saveMembership(ctx, s.membership.with(m, assignment{Role: member.Join, Cluster: listed.numbers()}))
	case promote:
		return store.Promote(ctx, listed[m].ID)
	case markServing:
		return s.saveMembership(ctx, s.membership.with(m, assignment{Role: member.Serve}))
	case removeFromEtcd:
		return store.Remove(ctx, listed[m].ID)
	case markIdle, recreate:
		slog.Warn("replacing a member of a control plane", "plane", s.id, "member", m)
		if err := s.saveMembership(ctx, s.membership.with(m, assignment{Role: member.Idle})); err != nil || act == markIdle {
			return err
		}
		observed[m] = observation{}
		return s.recreateMember(ctx, m, pods[m])
	}
	return nil
}

// recreateMember deletes a member's claim and pod, so that it can start on another node. Nothing may depend on it any more.
func (s *planeState) recreateMember(ctx context.Context, m int, pod *corev1.Pod) error {
	delete(s.downSince, m)
	s.degradedSince = time.Now() // The new claim must be created as soon as the old one is deleted.
	err := client.IgnoreNotFound(s.Client.Delete(ctx, s.manifests().claim(m)))
	if pod != nil {
		err = errors.Join(err, s.deletePod(ctx, pod, client.GracePeriodSeconds(0)))
	}
	return err
}
