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

// minFree is what etcd sets aside for each file of its log.
const minFree = 64 << 20

// summarise reports on a plane. whyAway is asked about a member that was not reached; no Reason means that its pod seems well.
func summarise(seen []sight, whyAway func(member int) plane.Obstacle) (r plane.Report) {
	var worst plane.Obstacle
	hindered, shown := 0, sight{}
	for m, s := range seen {
		if !s.serves() {
			why := trouble(s, func() plane.Obstacle { return whyAway(m) })
			if why == dataLost && othersServe(seen, m) {
				why = plane.Obstacle{Message: "it is being replaced, since its volume is empty"}
			}
			// One that is away holds up those that wait to join.
			if r.Shortfall == "" || !s.reached && !slices.ContainsFunc(seen[:m], func(s sight) bool { return !s.reached }) {
				r.Shortfall = fmt.Sprintf("replica %d: %s", m, why.Message)
			}
			if s.holdsData() && why.Reason != "" {
				if hindered++; !worst.Final {
					worst = why
				}
			}
		}
		if !s.holdsData() {
			continue
		}
		if r.Members++; s.serves() {
			r.Serving++
		}
		if r.Replacing = r.Replacing || s.replacing(); s.stale {
			r.Lagging = cmp.Or(r.Lagging, fmt.Sprint("replica ", m))
		}
		if telling(s) > telling(shown) {
			shown = s
		}
	}
	switch r.Programs = shown.Programs; {
	case r.Members == 0:
		r.Obstacle = dataLost
	case r.Serving == 0 && 2*hindered >= r.Members:
		if r.Obstacle = worst; r.Members > 1 {
			r.Obstacle.Message = fmt.Sprintf("%d of %d replicas do not run, which leaves no majority: %s", hindered, r.Members, worst.Message)
		}
	}
	return r
}

// telling ranks members by how much their programs say about the plane.
func telling(s sight) int {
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

// trouble says why a member does not serve. It has a Reason only if the member's programs cannot tell.
func trouble(s sight, whyAway func() plane.Obstacle) plane.Obstacle {
	switch fault := supervise.Fault(s.Programs); {
	case !s.reached:
		return whyAway()
	case s.Error != "":
		return plane.Obstacle{Reason: "CannotStart", Message: s.Error}
	case s.Free < minFree:
		return plane.Obstacle{Reason: "DiskFull", Message: "its volume is full; enlarge the claim in the host cluster"}
	case s.Role == member.Serve && !s.HasData:
		return dataLost
	case fault != "":
		return plane.Obstacle{Message: fault}
	case !s.holdsData():
		return plane.Obstacle{Message: "it is joining the others"}
	}
	return plane.Obstacle{Message: "waiting for its API server"}
}
