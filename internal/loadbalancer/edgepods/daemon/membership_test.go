//go:build linux

package daemon

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// renewLeases has each of the nodes renew its Lease the given number of times, as the node a sees it.
func renewLeases(r *membership, versions map[string]string, times int, nodes ...string) {
	for range times {
		for _, node := range nodes {
			versions[node] += "."
		}
		r.observe("a", versions)
	}
}

func TestAddressesMoveOnlyFromASilentEdge(t *testing.T) {
	r, versions := &membership{}, map[string]string{}
	renewLeases(r, versions, 1, "a", "b")
	renewLeases(r, versions, 100) // The API is down.
	renewLeases(r, versions, deadAfter-1, "a")
	if got := r.chooseHolder("cluster", "b"); got != "b" {
		t.Errorf("before its time, b has lost its cluster to %s", got)
	}
	renewLeases(r, versions, 1, "a")
	if got := r.chooseHolder("cluster", "b"); got != "a" {
		t.Errorf("the cluster of the silent b goes to %q", got)
	}
	renewLeases(r, versions, 1, "a", "b")
	for n := range 20 {
		if got := r.chooseHolder(fmt.Sprint(n), "a"); got != "a" {
			t.Errorf("a cluster moves back to %s", got)
		}
	}
	delete(versions, "b")
	renewLeases(r, versions, 1)
	if r.chooseHolder("cluster", "b") != "a" {
		t.Error("b has resigned, and keeps its cluster")
	}
}

func TestClustersSpreadOverEdges(t *testing.T) {
	r, held := &membership{}, map[string]int{}
	renewLeases(r, map[string]string{}, 1, "a", "b", "c")
	for n := range 900 {
		held[r.chooseHolder(fmt.Sprint("cluster", n), "")]++
	}
	if min(held["a"], held["b"], held["c"]) < 250 {
		t.Errorf("they hold %v", held)
	}
}

func TestAnEdgeIsReadyOnlyAWhileAfterAnOutage(t *testing.T) {
	var p heartbeat
	now := time.Now()
	p.renewed(now.Add(-time.Hour))
	if !p.lost() {
		t.Error("it is not lost after an hour")
	}
	p.renewed(now)
	if p.lost() || p.ready() == nil {
		t.Error("after one beat, it is lost or ready")
	}
	p.renewed(now.Add(readyAfter))
	if p.ready() != nil {
		t.Error(p.ready())
	}
}

func TestLogBufferKeepsTheLastWholeLines(t *testing.T) {
	var j logBuffer
	for n := range 20_000 {
		fmt.Fprintln(&j, "line", n)
	}
	var all, last strings.Builder
	j.tail(t.Context(), &all, 0, false)
	j.tail(t.Context(), &last, 2, false)
	if !strings.HasPrefix(all.String(), "line ") || all.Len() > logBufferSize || last.String() != "line 19998\nline 19999\n" {
		t.Errorf("it has %d bytes from %.20q on, and ends with %q", all.Len(), all.String(), last.String())
	}
}
