package guest

import (
	"maps"
	"slices"

	"k8s.io/client-go/rest"
)

// All returns the clusters that are open now.
func (p *Pool) All() []*Guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.guests))
}

// REST configures a client of the caller's own, which it must stop using when the Guest is Closed.
func (g *Guest) REST() *rest.Config { return g.access.REST() }

// Closed is closed with the Guest.
func (g *Guest) Closed() <-chan struct{} { return g.ctx.Done() }
