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

// model is a plane's members with their etcd, as far as nextAction can see them.
type model struct {
	members []assignment
	up      []bool
	data    []bool
	listed  etcdMembers
}

func newModel() *model {
	return &model{
		members: membership{}.grown(3, true).Members, up: []bool{true, true, true}, data: []bool{true, false, false},
		listed: etcdMembers{0: {Name: "etcd"}},
	}
}

func (w *model) votes(m int) bool {
	entry, listed := w.listed[m]
	return listed && !entry.Learner && w.up[m] && w.data[m] && w.members[m].Role != member.Idle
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

// step takes one action. With late, every member that is down counts as lost.
func (w *model) step(late bool) action {
	observed := make([]observation, len(w.members))
	for m, s := range w.members {
		if entry, listed := w.listed[m]; s.Role == member.Join && w.up[m] && listed && entry.Name == "" && w.hasMajority() {
			w.listed[m], w.data[m] = etcd.Member{Name: "joined", Learner: true}, true
		}
		observed[m] = observation{assignment: s, reached: w.up[m], lost: late && (!w.up[m] || s.Role == member.Join && !w.data[m])}
		observed[m].HasData, observed[m].Ready = w.up[m] && w.data[m], s.Role == member.Serve && w.votes(m) && w.hasMajority()
	}
	var listed etcdMembers
	if needsMemberList(observed) {
		listed = maps.Clone(w.listed)
	}
	act, m := nextAction(observed, listed)
	switch act {
	case wipe:
		w.data[m] = false
	case addLearner:
		w.listed[m] = etcd.Member{Learner: true}
	case join:
		w.members[m].Role = member.Join
	case promote:
		w.listed[m] = etcd.Member{Name: "joined"}
	case markServing:
		w.members[m].Role = member.Serve
	case markIdle:
		w.members[m].Role = member.Idle
	case recreate:
		w.members[m].Role, w.data[m], w.up[m] = member.Idle, false, true
	case removeFromEtcd:
		delete(w.listed, m)
	}
	return act
}

func (w *model) whole() bool {
	_, voting := w.voters()
	return voting == 3 && !slices.ContainsFunc(w.members, func(s assignment) bool { return s.Role != member.Serve })
}

func TestOneBecomesThree(t *testing.T) {
	w := newModel()
	w.up[2] = false
	if act := w.step(false); act != noAction {
		t.Fatalf("with the third member away, it did %d", act)
	}
	w.up[2] = true
	var did []action
	for range 9 {
		did = append(did, w.step(false))
	}
	if want := []action{addLearner, join, promote, markServing, addLearner, join, promote, markServing, noAction}; !slices.Equal(did, want) || !w.whole() {
		t.Errorf("it did %v, want %v; %+v", did, want, w)
	}
}

func TestNoActionCostsTheMajority(t *testing.T) {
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
					act := w.step(rapid.Bool().Draw(t, "late"))
					if had && !w.hasMajority() || !had && !slices.Equal(data, w.data) {
						t.Fatalf("%d has cost the majority, or data without one: %+v", act, w)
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
