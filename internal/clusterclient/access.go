package clusterclient

import (
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/plane"
)

// All returns the clients of the clusters that are open now.
func (p *Pool) All() []*Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Values(p.clients))
}

// REST returns the configuration for a separate client. The caller must stop using that client when c is Closed or its Access changes.
func (c *Client) REST() *rest.Config { return c.Access().REST() }

// Access returns the current credentials, which change with each renewal and rotation.
func (c *Client) Access() plane.Access { return c.transport.Access() }

// Closed returns a channel that is closed when the client closes.
func (c *Client) Closed() <-chan struct{} { return c.ctx.Done() }
