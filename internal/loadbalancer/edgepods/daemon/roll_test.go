//go:build linux

package daemon

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// beat has each of the nodes renew its Lease so many times, as a sees it.
func beat(r *roll, versions map[string]string, times int, nodes ...string) {
	for range times {
		for _, node := range nodes {
			versions[node] += "."
		}
		r.hear("a", versions)
	}
}

func TestAddressesMoveOnlyFromASilentEdge(t *testing.T) {
	r, versions := &roll{}, map[string]string{}
	beat(r, versions, 1, "a", "b")
	beat(r, versions, 100) // The API is down.
	beat(r, versions, deadAfter-1, "a")
	if got := r.heir("cluster", "b"); got != "b" {
		t.Errorf("before its time, b has lost its cluster to %s", got)
	}
	beat(r, versions, 1, "a")
	if got := r.heir("cluster", "b"); got != "a" {
		t.Errorf("the cluster of the silent b goes to %q", got)
	}
	beat(r, versions, 1, "a", "b")
	for n := range 20 {
		if got := r.heir(fmt.Sprint(n), "a"); got != "a" {
			t.Errorf("a cluster moves back to %s", got)
		}
	}
	delete(versions, "b")
	if beat(r, versions, 1); r.heir("cluster", "b") != "a" {
		t.Error("b has resigned, and keeps its cluster")
	}
}

func TestClustersSpreadOverEdges(t *testing.T) {
	r, held := &roll{}, map[string]int{}
	beat(r, map[string]string{}, 1, "a", "b", "c")
	for n := range 900 {
		held[r.heir(fmt.Sprint("cluster", n), "")]++
	}
	if min(held["a"], held["b"], held["c"]) < 250 {
		t.Errorf("they hold %v", held)
	}
}

func TestAnEdgeIsSteadyOnlyAWhileAfterAnOutage(t *testing.T) {
	var p pulse
	now := time.Now()
	p.note(now.Add(-time.Hour))
	if !p.lost() {
		t.Error("it is not lost after an hour")
	}
	if p.note(now); p.lost() || p.steady() == nil {
		t.Error("after one beat, it is lost or steady")
	}
	if p.note(now.Add(steadyAfter)); p.steady() != nil {
		t.Error(p.steady())
	}
}

func TestJournalKeepsTheLastWholeLines(t *testing.T) {
	var j journal
	for n := range 20_000 {
		fmt.Fprintln(&j, "line", n)
	}
	var all, last strings.Builder
	j.tail(t.Context(), &all, 0, false)
	j.tail(t.Context(), &last, 2, false)
	if !strings.HasPrefix(all.String(), "line ") || all.Len() > journalSize || last.String() != "line 19998\nline 19999\n" {
		t.Errorf("it has %d bytes from %.20q on, and ends with %q", all.Len(), all.String(), last.String())
	}
}
