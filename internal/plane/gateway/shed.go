//go:build linux

package gateway

import (
	"log/slog"
	"sync"
	"time"
)

// A plane with several API servers sends the clients of an ailing one to the others, by cutting them off.
const (
	checkEvery = time.Second
	// shedAfter outlasts an election in etcd, during which none is ready.
	shedAfter = 3 * time.Second
	// shedEvery is for those who came later, when no API server was ready.
	shedEvery = 10 * time.Second
)

// shedding holds the clients that could go elsewhere, which the member's own controllers cannot.
type shedding struct {
	mu   sync.Mutex
	cuts map[*func()]bool
}

// add has cut called at the next shed.
func (s *shedding) add(cut func()) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cuts == nil {
		s.cuts = map[*func()]bool{}
	}
	s.cuts[&cut] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.cuts, &cut)
	}
}

func (s *shedding) shed() {
	s.mu.Lock()
	cuts := s.cuts
	s.cuts = nil
	s.mu.Unlock()
	if len(cuts) > 0 {
		slog.Warn("sending the API server's clients to the other replicas", "connections", len(cuts))
	}
	for cut := range cuts {
		(*cut)()
	}
}
