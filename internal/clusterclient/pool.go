package clusterclient

import (
	"crypto/tls"
	"maps"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/plane"
)

// Pool holds one Client for each cluster.
type Pool struct {
	FrontDoor string
	// Identity authenticates the service to gateways.
	Identity *tls.Config
	// OnChange is called for each change to a watched object. It must not block.
	OnChange func(clusterID string, changed client.Object)

	mu      sync.Mutex
	clients map[string]*Client
}

// Open returns a cluster's Client, which uses these credentials from now on. Calls to Open and Close
// for the same cluster must not overlap.
func (p *Pool) Open(id string, access plane.Access) (*Client, error) {
	if c := p.Get(id); c != nil && !c.cooldownElapsed() {
		return c, c.transport.Use(access)
	}
	p.Close(id)
	c, err := open(id, p.FrontDoor, access, p.Identity, func(o client.Object) { p.OnChange(id, o) })
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients == nil {
		p.clients = map[string]*Client{}
	}
	p.clients[id] = c
	return c, nil
}

// WithClient calls use with a temporary Client that has no watches, whether or not the cluster is open.
func (p *Pool) WithClient(id string, access plane.Access, use func(*Client) error) error {
	c, err := open(id, p.FrontDoor, access, p.Identity, nil)
	if err != nil {
		return err
	}
	defer c.close()
	return use(c)
}

// Get returns nil for a cluster that is not open.
func (p *Pool) Get(id string) *Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.clients[id]
}

// IDs lists the clusters that are open.
func (p *Pool) IDs() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.clients))
}

// Close stops a cluster's watches and closes its connections.
func (p *Pool) Close(id string) {
	p.mu.Lock()
	c := p.clients[id]
	delete(p.clients, id)
	p.mu.Unlock()
	if c != nil {
		c.close()
	}
}

// CloseAll closes every client. Call it at shutdown, when nothing else uses the pool.
func (p *Pool) CloseAll() {
	for _, id := range p.IDs() {
		p.Close(id)
	}
}
