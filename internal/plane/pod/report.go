//go:build linux

package pod

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

// minFree is the space that etcd preallocates for each file of its write-ahead log.
const minFree = 64 << 20

// summarise builds a plane's report. It calls whyUnreachable for a member that was not reached. An
// empty Reason from that call means that the pod seems healthy.
func summarise(observed []observation, whyUnreachable func(member int) plane.Obstacle) (r plane.Report) {
	var worst plane.Obstacle
	blocked := 0
	shown := observation{}
	for m, s := range observed {
		if !s.serves() {
			why := whyNotServing(s, func() plane.Obstacle { return whyUnreachable(m) })
			if why == dataLost && othersServe(observed, m) {
				why = plane.Obstacle{Message: "it is being replaced, since its volume is empty"}
			}
			// An unreachable member holds up the members that wait to join, so its reason is preferred.
			if r.Shortfall == "" || !s.reached && !slices.ContainsFunc(observed[:m], func(s observation) bool { return !s.reached }) {
				r.Shortfall = fmt.Sprintf("replica %d: %s", m, why.Message)
			}
			if s.holdsData() && why.Reason != "" {
				blocked++
				if !worst.Final {
					worst = why
				}
			}
		}
		if !s.holdsData() {
			continue
		}
		r.Members++
		if s.serves() {
			r.Serving++
		}
		r.Replacing = r.Replacing || s.replacing()
		if s.stale {
			r.Lagging = cmp.Or(r.Lagging, fmt.Sprint("replica ", m))
		}
		if relevance(s) > relevance(shown) {
			shown = s
		}
	}
	r.Programs = shown.Programs
	switch {
	case r.Members == 0:
		r.Obstacle = dataLost
	case r.Serving == 0 && 2*blocked >= r.Members:
		r.Obstacle = worst
		if r.Members > 1 {
			r.Obstacle.Message = fmt.Sprintf("%d of %d replicas do not run, which leaves no majority: %s", blocked, r.Members, worst.Message)
		}
	}
	return r
}

// relevance ranks members by how much their programs' status says about the plane.
func relevance(s observation) int {
	switch {
	case s.replacing():
		return 4
	case s.serves() && !slices.ContainsFunc(s.Programs, func(p supervise.Status) bool { return !p.Running || p.Suspended }):
		return 3
	case s.serves():
		return 2
	}
	return min(len(s.Programs), 1)
}

var dataLost = plane.Obstacle{
	Reason: v1.ReasonDataLost, Final: true,
	Message: "its volume no longer holds the cluster's data; bring that back with wetdock backup restore, or delete the cluster",
}

// whyNotServing explains why a member does not serve. It sets a Reason only if the programs' status does not show the cause.
func whyNotServing(s observation, whyUnreachable func() plane.Obstacle) plane.Obstacle {
	switch failure := supervise.DescribeFailure(s.Programs); {
	case !s.reached:
		return whyUnreachable()
	case s.Error != "":
		return plane.Obstacle{Reason: v1.ReasonCannotStart, Message: s.Error}
	case s.Free < minFree:
		return plane.Obstacle{Reason: v1.ReasonDiskFull, Message: "its volume is full; enlarge the claim in the host cluster"}
	case s.Role == member.Serve && !s.HasData:
		return dataLost
	case failure != "":
		return plane.Obstacle{Message: failure}
	case !s.holdsData():
		return plane.Obstacle{Message: "it is joining the others"}
	}
	return plane.Obstacle{Message: "waiting for its API server"}
}
