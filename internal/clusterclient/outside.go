package clusterclient

import (
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/plane"
)

// All returns the clusters that are open now.
func (p *Pool) All() []*Guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.guests))
}

// REST configures a client of the caller's own, which it must stop using when the Guest is Closed or its Access changes.
func (g *Guest) REST() *rest.Config { return g.Access().REST() }

// Access changes with each renewal and rotation.
func (g *Guest) Access() plane.Access { return g.way.Access() }

// Closed is closed with the Guest.
func (g *Guest) Closed() <-chan struct{} { return g.ctx.Done() }
