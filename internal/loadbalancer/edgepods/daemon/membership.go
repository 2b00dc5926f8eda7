//go:build linux

package daemon

import (
	"bytes"
	"crypto/sha256"
	"maps"
)

// Time is counted in this edge's own heartbeats, as the informer shows them. So no clocks are compared, and no edge is
// considered dead because the API or this edge was unavailable.
const (
	deadAfter   = 6
	deleteAfter = 600
)

// membership tracks which edges are alive.
type membership struct {
	beats int
	seen  map[string]observation // by node
}

type observation struct {
	version string
	beat    int
}

// observe takes in the current versions of the nodes' Leases.
func (m *membership) observe(own string, versions map[string]string) {
	if m.seen == nil {
		m.seen = map[string]observation{}
	}
	if last, known := m.seen[own]; known && versions[own] != last.version {
		m.beats++
	}
	maps.DeleteFunc(m.seen, func(node string, _ observation) bool { return versions[node] == "" })
	for node, version := range versions {
		if m.seen[node].version != version {
			m.seen[node] = observation{version, m.beats}
		}
	}
}

func (m *membership) missedBeats(node string) int { return m.beats - m.seen[node].beat }

func (m *membership) alive(node string) bool {
	_, known := m.seen[node]
	return known && m.missedBeats(node) < deadAfter
}

// chooseHolder returns the node that should hold a cluster. A live holder keeps the cluster, because a move resets its
// connections. Otherwise every edge picks the same node, and the clusters spread evenly.
func (m *membership) chooseHolder(clusterID, holder string) (best string) {
	if m.alive(holder) {
		return holder
	}
	var highest []byte
	for node := range m.seen {
		if score := sha256.Sum256([]byte(clusterID + "/" + node)); m.alive(node) && bytes.Compare(score[:], highest) > 0 {
			best, highest = node, score[:]
		}
	}
	return best
}
