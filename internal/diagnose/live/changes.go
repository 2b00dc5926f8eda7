package live

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// Baseline distinguishes the objects that someone has created or changed from those that existed before.
type Baseline struct{ before map[types.UID]string }

// Record remembers an object's current state. Used as a Scope's Skip, it skips every object.
func (b *Baseline) Record(_ diagnose.Ref, o diagnose.Object) bool {
	if b.before == nil {
		b.before = map[types.UID]string{}
	}
	b.before[o.GetUID()] = fingerprint(o)
	return true
}

// Unchanged is a Scope's Skip for the objects that have not changed since Record.
func (b *Baseline) Unchanged(_ diagnose.Ref, o diagnose.Object) bool {
	before, known := b.before[o.GetUID()]
	return known && before == fingerprint(o)
}

func fingerprint(o diagnose.Object) string {
	if svc, ok := o.(*corev1.Service); ok { // It has no generation.
		return fmt.Sprint(svc.Spec.String(), svc.Annotations)
	}
	return fmt.Sprint(o.GetGeneration())
}

// CatchUp makes sure that the next complete diagnosis sees everything that was written before now. A watch may lag.
func (s *Source) CatchUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for q, st := range s.stores {
		st.stop()
		delete(s.stores, q)
	}
}
