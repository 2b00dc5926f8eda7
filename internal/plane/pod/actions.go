//go:build linux

package pod

import (
	"maps"
	"slices"
	"time"

	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
	"github.com/wetdock/wetdock/internal/wire"
)

// observation is the observed state of one member.
type observation struct {
	assignment
	member.Report
	// reached is true if the member answered with the Report.
	reached bool
	// lost is true if the member has been down for so long that it may be replaced.
	lost bool
	// stale is true if the member's desired state has other programs than the wanted ones.
	stale bool
}

func (s observation) serves() bool { return s.holdsData() && s.Ready }

// action is one change to a plane's members. Each is idempotent.
type action int

const (
	noAction action = iota
	// A member joins by these actions, in this order.
	wipe
	addLearner
	join
	promote
	markServing
	// A member leaves by markIdle or by recreate, which also gives it a new volume, and then by removeFromEtcd.
	markIdle
	recreate
	removeFromEtcd
)

// etcdMembers is etcd's member list, by member number.
type etcdMembers map[int]etcd.Member

func etcdMembersOf(members []etcd.Member) etcdMembers {
	l := etcdMembers{}
	for m := range wire.MaxMembers {
		if i := slices.IndexFunc(members, func(e etcd.Member) bool { return slices.Contains(e.PeerURLs, plane.PeerURL(m)) }); i >= 0 {
			l[m] = members[i]
		}
	}
	return l
}

func (l etcdMembers) numbers() []int { return slices.Sorted(maps.Keys(l)) }

// needsMemberList reports whether nextAction could use etcd's member list.
func needsMemberList(observed []observation) bool {
	return slices.ContainsFunc(observed, observation.serves) && slices.ContainsFunc(observed, func(s observation) bool { return !s.serves() })
}

// nextAction chooses the one action to take now. Without etcd's member list, which only a
// majority can return, no member's data is touched.
func nextAction(observed []observation, listed etcdMembers) (action, int) {
	if m := slices.IndexFunc(observed, func(s observation) bool { return s.Role == member.Bootstrap && s.HasData }); m >= 0 {
		return markServing, m
	}
	if listed == nil {
		return noAction, 0
	}
	for _, rule := range []func([]observation, int, etcdMembers) action{leaveAction, joinAction, addAction} {
		for m := range observed {
			if act := rule(observed, m, listed); act != noAction {
				return act, m
			}
		}
	}
	return noAction, 0
}

func leaveAction(observed []observation, m int, listed etcdMembers) action {
	s := observed[m]
	entry, isListed := listed[m]
	switch {
	case s.Role == member.Idle && isListed && (entry.Name != "" || !entry.Learner || !s.reached || s.HasData):
		return removeFromEtcd
	case s.Role == member.Join && !isListed:
		return markIdle
	case !othersServe(observed, m):
		return noAction
	case s.Role == member.Serve && s.reached && !s.HasData:
		return markIdle
	case s.lost:
		return recreate
	}
	return noAction
}

func joinAction(observed []observation, m int, listed etcdMembers) action {
	switch entry, isListed := listed[m]; {
	case !isListed:
	case observed[m].Role == member.Idle:
		return join
	case observed[m].Role != member.Join || !observed[m].HasData:
	case entry.Learner:
		return promote
	case !slices.ContainsFunc(observed, func(s observation) bool { return s.serves() && s.stale }):
		return markServing // While a serving member is stale, its controllers may still run without leader election.
	}
	return noAction
}

func addAction(observed []observation, m int, listed etcdMembers) action {
	switch s := observed[m]; {
	case s.Role != member.Idle || !s.reached || slices.ContainsFunc(observed, func(s observation) bool { return s.Role == member.Join }):
		return noAction
	case len(listed) == 1 && slices.ContainsFunc(observed, func(s observation) bool { return !s.reached }):
		return noAction // Two members fail twice as often as one, so the third must be reachable.
	case s.HasData:
		return wipe
	}
	return addLearner
}

// othersServe reports whether the plane can do without member m: other members hold the data, and all of them serve.
func othersServe(observed []observation, m int) bool {
	others := slices.DeleteFunc(slices.Delete(slices.Clone(observed), m, m+1), func(s observation) bool { return !s.holdsData() })
	return len(others) > 0 && !slices.ContainsFunc(others, func(s observation) bool { return !s.serves() })
}

// defaultReplaceAfter is longer than a node's reboot.
const defaultReplaceAfter = 5 * time.Minute
