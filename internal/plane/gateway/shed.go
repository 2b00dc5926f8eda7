//go:build linux

package gateway

import (
	"log/slog"
	"sync"
	"time"
)

// A plane with several API servers moves the clients of an unhealthy one to the others, by disconnecting them.
const (
	checkInterval = time.Second
	// shedAfter is longer than an etcd election, during which no API server is ready.
	shedAfter = 3 * time.Second
	// shedInterval repeats the shedding for clients that connected later, while no API server was ready.
	shedInterval = 10 * time.Second
)

// shedder holds the clients that could use another API server. The member's own controllers cannot.
type shedder struct {
	mu          sync.Mutex
	disconnects map[*func()]bool
}

// add registers a function that disconnects a client at the next shed.
func (s *shedder) add(disconnect func()) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disconnects == nil {
		s.disconnects = map[*func()]bool{}
	}
	s.disconnects[&disconnect] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.disconnects, &disconnect)
	}
}

func (s *shedder) shed() {
	s.mu.Lock()
	cuts := s.disconnects
	s.disconnects = nil
	s.mu.Unlock()
	if len(cuts) > 0 {
		slog.Warn("sending the API server's clients to the other replicas", "connections", len(cuts))
	}
	for disconnect := range cuts {
		(*disconnect)()
	}
}
