package live

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/kube/memlimit"
)

// store holds the objects of one query. The Source's mutex guards it.
type store struct {
	objects map[string]map[string]diagnose.Object // by namespace and name
	sorted  map[string][]diagnose.Object          // by namespace, with all under ""; dropped on a change
	// size is the memory that the objects use, and incomingSize that of the list that is to replace them.
	size, incomingSize int64
	err                error
	used               time.Time
	stop               context.CancelFunc
}

// List returns objects from memory.
func (s *Source) List(q diagnose.Query) ([]diagnose.Object, error) {
	kind, err := s.kind(q.Kind)
	if err != nil {
		return nil, err
	}
	if !kind.Namespaced {
		q.Namespace = ""
	}
	namespace := q.Namespace
	if s.Wide {
		q.Namespace = ""
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	st := s.stores[q]
	if st == nil {
		ctx, stop := context.WithCancel(s.ctx)
		st = &store{err: diagnose.ErrPending, stop: stop}
		s.stores[q] = st
		s.wg.Go(func() { s.listAndWatch(ctx, st, kind, q) })
	}
	st.used = time.Now()
	if st.err != nil {
		return nil, st.err
	}
	return st.in(namespace), nil
}

func (st *store) in(namespace string) []diagnose.Object {
	objects, ok := st.sorted[namespace]
	if ok {
		return objects
	}
	for name, group := range st.objects {
		if namespace == "" || name == namespace {
			objects = slices.AppendSeq(objects, maps.Values(group))
		}
	}
	slices.SortFunc(objects, func(a, b diagnose.Object) int {
		return cmp.Or(strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
	})
	st.sorted[namespace] = objects
	return objects
}

func (st *store) apply(change watch.EventType, o diagnose.Object) {
	namespace := o.GetNamespace()
	delete(st.sorted, namespace)
	delete(st.sorted, "")
	st.size -= memlimit.ObjectSize(st.objects[namespace][o.GetName()])
	if change != watch.Deleted {
		st.size += memlimit.ObjectSize(trim(o))
	}
	switch {
	case change == watch.Deleted:
		delete(st.objects[namespace], o.GetName())
		if len(st.objects[namespace]) == 0 {
			delete(st.objects, namespace)
		}
	case st.objects[namespace] == nil:
		st.objects[namespace] = map[string]diagnose.Object{o.GetName(): o}
	default:
		st.objects[namespace][o.GetName()] = o
	}
}

// trim drops fields that are large and never read, and the annotation into which kubectl copies a Secret's values.
func trim(o diagnose.Object) diagnose.Object {
	entries := o.GetManagedFields()
	for i, entry := range entries {
		entries[i] = metav1.ManagedFieldsEntry{Time: entry.Time, Subresource: entry.Subresource}
	}
	o.SetManagedFields(entries)
	annotations := o.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	o.SetAnnotations(annotations)
	return o
}

// listAndWatch fills a store until ctx is cancelled. Unlike an informer, it reports a failure at once.
func (s *Source) listAndWatch(ctx context.Context, st *store, kind diagnose.Kind, q diagnose.Query) {
	for {
		fresh := store{objects: map[string]map[string]diagnose.Object{}, sorted: map[string][]diagnose.Object{}}
		version, err := s.list(ctx, kind, q, func(o diagnose.Object) {
			fresh.apply(watch.Added, o)
			s.mu.Lock()
			defer s.mu.Unlock()
			st.incomingSize = fresh.size
			s.enforceMemoryLimit()
		})
		if apierrors.IsNotFound(err) {
			err = diagnose.ErrNoKind
		} else {
			err = s.explain(err, "list them")
		}
		s.mu.Lock()
		st.objects = fresh.objects
		st.sorted = fresh.sorted
		st.err = err
		st.size, st.incomingSize = fresh.size, 0
		s.mu.Unlock()
		s.notify()
		if s.Once || errors.Is(err, diagnose.ErrForbidden) {
			return
		}
		// Without permission to watch, this loop polls.
		pause := time.After(time.Second)
		if _, lost := errors.AsType[*UnreachableError](err); err != nil && !lost {
			pause = time.After(5 * time.Second)
		}
		for err == nil {
			version, err = s.watch(ctx, kind, q, version, func(change watch.EventType, o diagnose.Object) {
				s.mu.Lock()
				defer s.mu.Unlock()
				st.apply(change, o)
				s.enforceMemoryLimit()
				s.notify()
			})
		}
		select {
		case <-ctx.Done():
			return
		case <-pause:
		}
	}
}
