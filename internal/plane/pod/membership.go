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

// sight is how one member was found.
type sight struct {
	seat
	member.Report
	// reached tells that the Report is its answer.
	reached bool
	// lost tells that it has been beyond help for so long that it may be replaced.
	lost bool
	// stale tells that its order has other programs than are wanted.
	stale bool
}

func (s sight) serves() bool { return s.holdsData() && s.Ready }

// action is one change to a plane's members. Each is harmless when repeated.
type action int

const (
	nothing action = iota
	// A member becomes one by these, in this order.
	wipe
	admit
	join
	promote
	settle
	// One stops being so by retire or renew, which also gives it a new volume, and then by expel.
	retire
	renew
	expel
)

// listing is etcd's members, by their number.
type listing map[int]etcd.Member

func listingOf(members []etcd.Member) listing {
	l := listing{}
	for m := range wire.MaxMembers {
		if i := slices.IndexFunc(members, func(e etcd.Member) bool { return slices.Contains(e.PeerURLs, plane.PeerURL(m)) }); i >= 0 {
			l[m] = members[i]
		}
	}
	return l
}

func (l listing) members() []int { return slices.Sorted(maps.Keys(l)) }

// needsListing tells whether next could do anything with one.
func needsListing(seen []sight) bool {
	return slices.ContainsFunc(seen, sight.serves) && slices.ContainsFunc(seen, func(s sight) bool { return !s.serves() })
}

// next chooses the one thing to do now. Without a listing, which only a majority can give, no member's data is touched.
func next(seen []sight, listed listing) (action, int) {
	if m := slices.IndexFunc(seen, func(s sight) bool { return s.Role == member.Found && s.HasData }); m >= 0 {
		return settle, m
	}
	if listed == nil {
		return nothing, 0
	}
	for _, rule := range []func([]sight, int, listing) action{leaving, joining, entering} {
		for m := range seen {
			if do := rule(seen, m, listed); do != nothing {
				return do, m
			}
		}
	}
	return nothing, 0
}

func leaving(seen []sight, m int, listed listing) action {
	s := seen[m]
	entry, isListed := listed[m]
	switch {
	case s.Role == member.Idle && isListed && (entry.Name != "" || !entry.Learner || !s.reached || s.HasData):
		return expel
	case s.Role == member.Join && !isListed:
		return retire
	case !othersServe(seen, m):
		return nothing
	case s.Role == member.Serve && s.reached && !s.HasData:
		return retire
	case s.lost:
		return renew
	}
	return nothing
}

func joining(seen []sight, m int, listed listing) action {
	switch entry, isListed := listed[m]; {
	case !isListed:
	case seen[m].Role == member.Idle:
		return join
	case seen[m].Role != member.Join || !seen[m].HasData:
	case entry.Learner:
		return promote
	case !slices.ContainsFunc(seen, func(s sight) bool { return s.serves() && s.stale }):
		return settle // Until then, a lone member's controllers may run without an election.
	}
	return nothing
}

func entering(seen []sight, m int, listed listing) action {
	switch s := seen[m]; {
	case s.Role != member.Idle || !s.reached || slices.ContainsFunc(seen, func(s sight) bool { return s.Role == member.Join }):
		return nothing
	case len(listed) == 1 && slices.ContainsFunc(seen, func(s sight) bool { return !s.reached }):
		return nothing // Two fail twice as often as one, so the third must be at hand.
	case s.HasData:
		return wipe
	}
	return admit
}

// othersServe tells that the plane does not need member m: there are others with its data, and all of them serve.
func othersServe(seen []sight, m int) bool {
	others := slices.DeleteFunc(slices.Delete(slices.Clone(seen), m, m+1), func(s sight) bool { return !s.holdsData() })
	return len(others) > 0 && !slices.ContainsFunc(others, func(s sight) bool { return !s.serves() })
}

// defaultReplaceAfter outlasts a node's reboot.
const defaultReplaceAfter = 5 * time.Minute
