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

// A cause that lasts is repeated ever more seldom, but often enough that its Event never expires.
const (
	firstRepeat = time.Minute
	lastRepeat  = 10 * time.Minute
	// In one cluster: so many Events at once, and then one a second.
	burst = 25
	// maxMessage is the API's limit, in bytes.
	maxMessage = 1024
)

// notice is one Event to post.
type notice struct {
	name            string // the same for one cause on one object, so that a repeat only counts
	object          corev1.ObjectReference
	reason, message string
}

// ledger decides which Events are due in one cluster.
type ledger struct {
	posted  map[string]posting // by the Event's name
	limiter *rate.Limiter
}

type posting struct {
	at  time.Time
	gap time.Duration
}

type lister interface {
	List(diagnose.Query) ([]diagnose.Object, error)
}

func newLedger() *ledger {
	return &ledger{posted: map[string]posting{}, limiter: rate.NewLimiter(1, burst)}
}

// due also tells whether the rate limit has held some back.
func (l *ledger) due(findings []diagnose.Finding, objects lister, now time.Time) (notices []notice, more bool) {
	// A cause that comes and goes keeps its pace, until it has been gone for long.
	maps.DeleteFunc(l.posted, func(_ string, p posting) bool { return now.Sub(p.at) > 2*lastRepeat })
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
			if now.Sub(last.at) < last.gap {
				continue
			}
			if !l.limiter.AllowN(now, 1) {
				return notices, true
			}
			l.posted[name] = posting{now, min(max(2*last.gap, firstRepeat), lastRepeat)}
			notices = append(notices, notice{name, object, string(f.Code), message(f, r)})
		}
	}
	return notices, false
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

// message quotes no log: Events have more readers than logs do, and are often exported.
func message(f diagnose.Finding, on diagnose.Ref) string {
	text := f.Cause
	if f.Object != on {
		text = f.Object.String() + ": " + text
	}
	// Half a command would be worse than none.
	if whole := strings.TrimSuffix(text, ".") + ". Remedy: " + f.Remedy; len(whole) <= maxMessage {
		return strings.Replace(whole, "?. Remedy", "? Remedy", 1)
	}
	return strings.ToValidUTF8(text[:min(len(text), maxMessage)], "")
}
