package clusterclient

import (
	"fmt"
	"time"
)

const (
	// maxCacheBytes limits the size of one cluster's cached objects, because all clusters share the service's memory.
	maxCacheBytes = 64 << 20
	// overflowCooldown is how long the service waits before it watches a cluster again that exceeded the limit.
	overflowCooldown = 30 * time.Second
)

var errCacheOverflow = fmt.Errorf("its Services, Nodes, volumes and claims take more than %d MiB, so the service has stopped following it, "+
	"and its nodes and load balancers stay as they are; delete some of those objects, or their annotations", maxCacheBytes>>20)

// stopOnOverflow stops the watches. The Client is never Synced again, and its Pool replaces it after overflowCooldown.
func (c *Client) stopOnOverflow() {
	c.overflowedAt.CompareAndSwap(nil, new(time.Now()))
	c.cancel()
}

func (c *Client) cooldownElapsed() bool {
	since := c.overflowedAt.Load()
	return since != nil && time.Since(*since) > overflowCooldown
}
