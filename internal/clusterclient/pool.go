package clusterclient

import (
	"crypto/tls"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/plane"
)

// Pool holds one Guest for each cluster.
type Pool struct {
	FrontDoor string
	// Identity is how gateways know the service.
	Identity *tls.Config
	// OnChange hears of each change to a watched object. It must not block.
	OnChange func(clusterID string, changed client.Object)

	mu     sync.Mutex
	guests map[string]*Guest
}

// Open returns a cluster's Guest, which uses these credentials from now on.
// Calls for one cluster, to Open or Close, must not overlap.
func (p *Pool) Open(id string, access plane.Access) (*Guest, error) {
	if g := p.Get(id); g != nil && !g.rested() {
		return g, g.way.Use(access)
	}
	p.Close(id)
	g, err := open(id, p.FrontDoor, access, p.Identity, func(o client.Object) { p.OnChange(id, o) })
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.guests == nil {
		p.guests = map[string]*Guest{}
	}
	p.guests[id] = g
	return g, nil
}

// Visit lends a Guest that watches nothing, whether or not the cluster is open.
func (p *Pool) Visit(id string, access plane.Access, use func(*Guest) error) error {
	g, err := open(id, p.FrontDoor, access, p.Identity, nil)
	if err != nil {
		return err
	}
	defer g.close()
	return use(g)
}

// Get returns nil for a cluster that is not open.
func (p *Pool) Get(id string) *Guest {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.guests[id]
}

// IDs lists the clusters that are open.
func (p *Pool) IDs() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.guests))
}

// Close ends a cluster's watches and connections.
func (p *Pool) Close(id string) {
	p.mu.Lock()
	g := p.guests[id]
	delete(p.guests, id)
	p.mu.Unlock()
	if g != nil {
		g.close()
	}
}

// CloseAll is for the end of the service, when nothing else uses the pool.
func (p *Pool) CloseAll() {
	for _, id := range p.IDs() {
		p.Close(id)
	}
}
