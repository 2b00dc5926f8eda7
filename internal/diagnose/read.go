package diagnose

import (
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/wetdock/wetdock/internal/base/spelling"
)

// EventSource marks the Events that report findings. They are never used as evidence.
const EventSource = "wetdock-doctor"

// known reports whether the View had an answer. If it never will, what is noted as not checked.
func (d *diagnosis) known(what string, err error) bool {
	switch {
	case err == nil:
		return true
	case errors.Is(err, ErrPending):
		d.incomplete = true
	default:
		d.unchecked[err.Error()] = append(d.unchecked[err.Error()], what)
	}
	return false
}

type listing[T Object] struct {
	objects []T
	ok      bool
}

type (
	listingKey[T Object] struct{ Query }
	ownersKey[T Object]  struct{ Query }
)

// list returns false if the objects cannot be read. A kind that the cluster lacks has none.
func list[T Object](d *diagnosis, kind schema.GroupKind, namespace string) ([]T, bool) {
	return query[T](d, Query{Kind: kind, Namespace: namespace})
}

func query[T Object](d *diagnosis, q Query) ([]T, bool) {
	l := once(d, listingKey[T]{q}, func() (l listing[T]) {
		objects, err := d.view.List(q)
		what := q.Kind.Kind + " objects"
		if k, _ := BuiltInKind(q.Kind); k.Namespaced && q.Namespace == "" {
			what += " across namespaces"
		}
		l.ok = errors.Is(err, ErrNoKind) || d.known(what, err)
		l.objects = make([]T, len(objects))
		for i, o := range objects {
			l.objects[i] = o.(T)
		}
		return l
	})
	return l.objects, l.ok
}

// presence is whether an object exists.
type presence int

const (
	unreadable presence = iota
	absent
	present
)

func get[T Object](d *diagnosis, r Ref) (object T, _ presence) {
	objects, ok := list[T](d, r.GroupKind(), r.Namespace)
	if !ok {
		return object, unreadable
	}
	i, found := slices.BinarySearchFunc(objects, r.Name, func(o T, name string) int { return strings.Compare(o.GetName(), name) })
	if !found {
		return object, absent
	}
	return objects[i], present
}

func (d *diagnosis) presence(r Ref) presence {
	_, is := get[Object](d, r)
	return is
}

// didYouMean returns a hint about the name that may have been meant, to append to a message, and a list of the existing objects.
func (d *diagnosis) didYouMean(r Ref) (hint, others string) {
	objects, _ := list[Object](d, r.GroupKind(), r.Namespace)
	names := filter(each(objects, Object.GetName), func(name string) bool {
		return name != "kube-root-ca.crt" && !strings.HasPrefix(name, "sh.helm.release.")
	})
	return suggestion(r.Name, names), r.Kind + " objects that exist: " + joinFirstFew(names)
}

func suggestion(name string, names []string) string {
	near := spelling.Nearest(name, names)
	// Charts put the release's name in front.
	if longer := filter(names, func(n string) bool { return strings.HasSuffix(n, "-"+name) }); near == "" && len(longer) == 1 {
		near = longer[0]
	}
	if near == "" {
		return ""
	}
	return "; did you mean " + near + "?"
}

// owned returns the objects of a kind that owner controls.
func owned[T Object](d *diagnosis, kind schema.GroupKind, owner Object) ([]T, bool) {
	objects, ok := list[T](d, kind, owner.GetNamespace())
	return once(d, ownersKey[T]{Query{Kind: kind, Namespace: owner.GetNamespace()}}, func() map[types.UID][]T {
		byOwner := map[types.UID][]T{}
		for _, o := range objects {
			if c := metav1.GetControllerOfNoCopy(o); c != nil {
				byOwner[c.UID] = append(byOwner[c.UID], o)
			}
		}
		return byOwner
	})[owner.GetUID()], ok
}

// controllerOf names an object's controller, if it has one.
func controllerOf(o Object) (Ref, bool) {
	c := metav1.GetControllerOfNoCopy(o)
	if c == nil {
		return Ref{}, false
	}
	return ref(schema.FromAPIVersionAndKind(c.APIVersion, c.Kind).GroupKind(), o.GetNamespace(), c.Name), true
}

// lastChanged returns when someone last wrote to an object, its status aside.
func lastChanged(o Object) time.Time {
	last := o.GetCreationTimestamp().Time
	for _, entry := range o.GetManagedFields() {
		if entry.Time != nil && entry.Subresource != "status" {
			last = latest(last, entry.Time.Time)
		}
	}
	return last
}

func deleted(o Object) bool { return o.GetDeletionTimestamp() != nil }

// events returns an object's Events, the newest first.
func (d *diagnosis) events(o Object) []*corev1.Event {
	type key struct{ namespace string }
	return once(d, key{o.GetNamespace()}, func() map[types.UID][]*corev1.Event {
		all, _ := list[*corev1.Event](d, eventKind, o.GetNamespace())
		all = filter(all, func(e *corev1.Event) bool { return e.Source.Component != EventSource })
		slices.Reverse(all) // Within one second, the names are in chronological order.
		slices.SortStableFunc(all, func(a, b *corev1.Event) int { return lastSeen(b).Compare(lastSeen(a)) })
		byObject := map[types.UID][]*corev1.Event{}
		for _, e := range all {
			byObject[e.InvolvedObject.UID] = append(byObject[e.InvolvedObject.UID], e)
		}
		return byObject
	})[o.GetUID()]
}

// event returns an object's newest Event with one of the reasons, or nil.
func (d *diagnosis) event(o Object, reasons ...string) *corev1.Event {
	e, _ := find(d.events(o), func(e *corev1.Event) bool { return slices.Contains(reasons, e.Reason) })
	return e
}

func lastSeen(e *corev1.Event) time.Time {
	last := latest(e.LastTimestamp.Time, firstSeen(e))
	if e.Series != nil {
		return latest(last, e.Series.LastObservedTime.Time)
	}
	return last
}

func firstSeen(e *corev1.Event) time.Time {
	if first := latest(e.FirstTimestamp.Time, e.EventTime.Time); !first.IsZero() {
		return first
	}
	return e.CreationTimestamp.Time
}
