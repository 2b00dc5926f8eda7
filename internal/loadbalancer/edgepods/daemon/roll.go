//go:build linux

package daemon

import (
	"bytes"
	"crypto/sha256"
	"maps"
)

// Time is counted in this edge's own beats, as it sees them come back. So no clocks are compared, and nobody
// is taken for dead because the API or this edge was away.
const (
	deadAfter      = 6
	forgottenAfter = 600
)

// roll knows which edges live.
type roll struct {
	beats int
	heard map[string]hearing // by node
}

type hearing struct {
	version string
	at      int
}

// hear takes the versions of the nodes' Leases.
func (r *roll) hear(own string, versions map[string]string) {
	if r.heard == nil {
		r.heard = map[string]hearing{}
	}
	if last, known := r.heard[own]; known && versions[own] != last.version {
		r.beats++
	}
	maps.DeleteFunc(r.heard, func(node string, _ hearing) bool { return versions[node] == "" })
	for node, version := range versions {
		if r.heard[node].version != version {
			r.heard[node] = hearing{version, r.beats}
		}
	}
}

func (r *roll) silence(node string) int { return r.beats - r.heard[node].at }

func (r *roll) lives(node string) bool {
	_, known := r.heard[node]
	return known && r.silence(node) < deadAfter
}

// heir is the node that is to hold a cluster. A living holder keeps it, since a move resets its connections.
// Otherwise every edge picks the same one, and the clusters spread evenly.
func (r *roll) heir(clusterID, holder string) (best string) {
	if r.lives(holder) {
		return holder
	}
	var highest []byte
	for node := range r.heard {
		if score := sha256.Sum256([]byte(clusterID + "/" + node)); r.lives(node) && bytes.Compare(score[:], highest) > 0 {
			best, highest = node, score[:]
		}
	}
	return best
}
