//go:build linux

package pod

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/pod/member"
)

// model is a plane's members with their etcd, as far as next can tell.
type model struct {
	seats  []seat
	up     []bool
	data   []bool
	listed listing
}

func newModel() *model {
	return &model{
		seats: roster{}.grown(3, true).Seats, up: []bool{true, true, true}, data: []bool{true, false, false},
		listed: listing{0: {Name: "etcd"}},
	}
}

func (w *model) votes(m int) bool {
	entry, listed := w.listed[m]
	return listed && !entry.Learner && w.up[m] && w.data[m] && w.seats[m].Role != member.Idle
}

func (w *model) voters() (all, voting int) {
	for m, entry := range w.listed {
		if !entry.Learner {
			all++
		}
		if w.votes(m) {
			voting++
		}
	}
	return all, voting
}

func (w *model) hasMajority() bool {
	all, voting := w.voters()
	return 2*voting > all
}

// step makes one move. With late, every member that is down counts as lost.
func (w *model) step(late bool) action {
	seen := make([]sight, len(w.seats))
	for m, s := range w.seats {
		if entry, listed := w.listed[m]; s.Role == member.Join && w.up[m] && listed && entry.Name == "" && w.hasMajority() {
			w.listed[m], w.data[m] = etcd.Member{Name: "joined", Learner: true}, true
		}
		seen[m] = sight{seat: s, reached: w.up[m], lost: late && (!w.up[m] || s.Role == member.Join && !w.data[m])}
		seen[m].HasData, seen[m].Ready = w.up[m] && w.data[m], s.Role == member.Serve && w.votes(m) && w.hasMajority()
	}
	var listed listing
	if needsListing(seen) {
		listed = maps.Clone(w.listed)
	}
	do, m := next(seen, listed)
	switch do {
	case wipe:
		w.data[m] = false
	case admit:
		w.listed[m] = etcd.Member{Learner: true}
	case join:
		w.seats[m].Role = member.Join
	case promote:
		w.listed[m] = etcd.Member{Name: "joined"}
	case settle:
		w.seats[m].Role = member.Serve
	case retire:
		w.seats[m].Role = member.Idle
	case renew:
		w.seats[m].Role, w.data[m], w.up[m] = member.Idle, false, true
	case expel:
		delete(w.listed, m)
	}
	return do
}

func (w *model) whole() bool {
	_, voting := w.voters()
	return voting == 3 && !slices.ContainsFunc(w.seats, func(s seat) bool { return s.Role != member.Serve })
}

func TestOneBecomesThree(t *testing.T) {
	w := newModel()
	w.up[2] = false
	if do := w.step(false); do != nothing {
		t.Fatalf("with the third member away, it did %d", do)
	}
	w.up[2] = true
	var did []action
	for range 9 {
		did = append(did, w.step(false))
	}
	if want := []action{admit, join, promote, settle, admit, join, promote, settle, nothing}; !slices.Equal(did, want) || !w.whole() {
		t.Errorf("it did %v, want %v; %+v", did, want, w)
	}
}

func TestNoMoveCostsTheMajority(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, who := newModel(), rapid.IntRange(0, 2)
		t.Repeat(map[string]func(*rapid.T){
			"fail":   func(t *rapid.T) { w.up[who.Draw(t, "member")] = false },
			"return": func(t *rapid.T) { w.up[who.Draw(t, "member")] = true },
			"lose the volume": func(t *rapid.T) {
				if m := who.Draw(t, "member"); w.whole() {
					w.data[m] = false
				}
			},
			"move": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "moves") {
					had, data := w.hasMajority(), slices.Clone(w.data)
					do := w.step(rapid.Bool().Draw(t, "late"))
					if had && !w.hasMajority() || !had && !slices.Equal(data, w.data) {
						t.Fatalf("%d has cost the majority, or data without one: %+v", do, w)
					}
				}
			},
		})
		w.up = []bool{true, true, true}
		for range 30 {
			w.step(true)
		}
		if !w.whole() {
			t.Fatalf("it does not heal: %+v", w)
		}
	})
}
