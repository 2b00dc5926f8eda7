package live

import "errors"

// ErrTooLarge means that a Source has stopped permanently, since the cluster's objects need more than Options.MaxBytes.
var ErrTooLarge = errors.New("the cluster has too many objects to hold")

// enforceMemoryLimit stops a Source that holds too much. The caller holds the Source's mutex.
func (s *Source) enforceMemoryLimit() {
	var held int64
	for _, st := range s.stores {
		held += st.size + st.incomingSize
	}
	if s.MaxBytes > 0 && held > s.MaxBytes {
		s.stopTooLarge()
	}
}

func (s *Source) stopTooLarge() {
	s.tooLarge.Store(true)
	s.cancel()
	s.notify()
}
