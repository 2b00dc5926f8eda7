package agents

import (
	"sync"
)

// Changes wakes the agents that wait for a change of their cluster. Its zero value is ready to use.
type Changes struct {
	mu   sync.Mutex
	next map[string]chan struct{}
}

// Notify signals that a cluster or one of its machines has changed.
func (c *Changes) Notify(clusterID string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting := c.next[clusterID]; waiting != nil {
		close(waiting)
		delete(c.next, clusterID)
	}
}

func (c *Changes) wait(clusterID string) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == nil {
		c.next = map[string]chan struct{}{}
	}
	if c.next[clusterID] == nil {
		c.next[clusterID] = make(chan struct{})
	}
	return c.next[clusterID]
}
