package findings

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// A lasting finding is repeated at growing intervals, but often enough that its Event never expires.
const (
	minRepeatInterval = time.Minute
	maxRepeatInterval = 10 * time.Minute
	// burst is how many Events one cluster gets at once. After that, it gets one a second.
	burst = 25
	// maxMessage is the API's limit, in bytes.
	maxMessage = 1024
)

// dueEvent is one Event to post.
type dueEvent struct {
	name            string // stable for one cause on one object, so that a repeat only raises the count
	object          corev1.ObjectReference
	reason, message string
}

// throttle decides which Events are due in one cluster.
type throttle struct {
	posted  map[string]posting // by the Event's name
	limiter *rate.Limiter
}

type posting struct {
	at       time.Time
	interval time.Duration
}

type lister interface {
	List(diagnose.Query) ([]diagnose.Object, error)
}

func newThrottle() *throttle {
	return &throttle{posted: map[string]posting{}, limiter: rate.NewLimiter(1, burst)}
}

// due returns the Events to post now, and reports whether the rate limit has held any back.
func (l *throttle) due(findings []diagnose.Finding, objects lister, now time.Time) (events []dueEvent, more bool) {
	// An intermittent finding keeps its interval until it has been absent for a long time.
	maps.DeleteFunc(l.posted, func(_ string, p posting) bool { return now.Sub(p.at) > 2*maxRepeatInterval })
	for _, f := range findings {
		// A pending load balancer already has its controller's Event.
		if f.Suspected || f.Severity == diagnose.Info || f.Code == diagnose.LoadBalancerPending {
			continue
		}
		for _, r := range f.Affects {
			object, ok := reference(objects, r)
			if !ok || r.Kind == "Pod" && r != f.Object {
				continue
			}
			sum := sha256.Sum256(fmt.Append(nil, object.UID, f.Code, f.Key))
			name := fmt.Sprintf("%s.%x", strings.TrimRight(fmt.Sprintf("%.200s", r.Name), "-."), sum[:8])
			last := l.posted[name]
			if now.Sub(last.at) < last.interval {
				continue
			}
			if !l.limiter.AllowN(now, 1) {
				return events, true
			}
			l.posted[name] = posting{now, min(max(2*last.interval, minRepeatInterval), maxRepeatInterval)}
			events = append(events, dueEvent{name, object, string(f.Code), message(f, r)})
		}
	}
	return events, false
}

func reference(objects lister, r diagnose.Ref) (corev1.ObjectReference, bool) {
	kind, ok := diagnose.BuiltInKind(r.GroupKind())
	if !ok || !kind.Namespaced {
		return corev1.ObjectReference{}, false
	}
	all, _ := objects.List(diagnose.Query{Kind: kind.GroupKind, Namespace: r.Namespace})
	i, found := slices.BinarySearchFunc(all, r.Name, func(o diagnose.Object, name string) int { return strings.Compare(o.GetName(), name) })
	if !found {
		return corev1.ObjectReference{}, false
	}
	version := kind.WithVersion(kind.Version).GroupVersion().String()
	return corev1.ObjectReference{APIVersion: version, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name, UID: all[i].GetUID()}, true
}

// message quotes no logs, because Events have more readers than logs do, and are often exported.
func message(f diagnose.Finding, on diagnose.Ref) string {
	text := f.Cause
	if f.Object != on {
		text = f.Object.String() + ": " + text
	}
	// A truncated remedy would be worse than none.
	if whole := strings.TrimSuffix(text, ".") + ". Remedy: " + f.Remedy; len(whole) <= maxMessage {
		return strings.Replace(whole, "?. Remedy", "? Remedy", 1)
	}
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}
