package live

import "errors"

// ErrTooLarge tells that a Source has given up for good, since the cluster's objects weigh more than Options.MaxBytes.
var ErrTooLarge = errors.New("the cluster has too many objects to hold")

// weigh ends a Source that holds too much. The caller holds its mutex.
func (s *Source) weigh() {
	var held int64
	for _, st := range s.stores {
		held += st.weight + st.incoming
	}
	if s.MaxBytes > 0 && held > s.MaxBytes {
		s.giveUp()
	}
}

func (s *Source) giveUp() {
	s.tooLarge.Store(true)
	s.cancel()
	s.ring()
}
