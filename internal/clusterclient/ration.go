package clusterclient

import (
	"fmt"
	"time"
)

const (
	// maxHeld bounds the objects of one cluster that a Guest keeps in the memory of the service, which all clusters share.
	maxHeld = 64 << 20
	// overfullRest is how long a cluster that has more is left alone.
	overfullRest = 30 * time.Second
)

var errOverfull = fmt.Errorf("its Services, Nodes, volumes and claims take more than %d MiB, so the service has stopped following it, "+
	"and its nodes and load balancers stay as they are; delete some of those objects, or their annotations", maxHeld>>20)

// giveUp ends the watches. The Guest is never Synced again, and its Pool replaces it after a rest.
func (g *Guest) giveUp() {
	g.overfull.CompareAndSwap(nil, new(time.Now()))
	g.cancel()
}

func (g *Guest) rested() bool {
	since := g.overfull.Load()
	return since != nil && time.Since(*since) > overfullRest
}
