package diagnose

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// DefaultGrace lets objects arrive a few seconds apart, and still gives a certain verdict within ten.
const DefaultGrace = 8 * time.Second

// Scope selects what to diagnose: the Objects, the Release, or else everything in the Namespace that the Selector matches.
type Scope struct {
	// Namespace is empty for all namespaces.
	Namespace string
	Objects   []Ref
	Release   string
	Selector  labels.Selector
	// Skip leaves objects of a namespace out.
	Skip func(Ref, Object) bool
	// Hooks includes Helm's hooks, though never its tests.
	Hooks bool
	// BuiltIn leaves custom resources out.
	BuiltIn bool
	// Survey checks whether things are healthy, not whether they have finished rolling out. A running Job is fine, for example.
	Survey bool
	// Cluster adds nodes, tunnels, DNS, webhooks and aggregated APIs.
	Cluster bool
}

// Probing says which ports of pods may be connected to.
type Probing int

// The kinds of probing.
const (
	ProbeAll Probing = iota
	// ProbeUndeclared connects only to port numbers that their pod does not declare.
	ProbeUndeclared
	ProbeNone
)

// Evaluator diagnoses one scope, once or repeatedly. It remembers when it first saw each cause.
type Evaluator struct {
	Scope Scope
	// Grace is how long a cause must last before it counts. Causes that often resolve by themselves get more.
	Grace   time.Duration
	Probing Probing
	// Started is when the wait began, and so since when an absent object counts as missing. It is zero for a single diagnosis.
	Started time.Time
	// Skew is how far the cluster's clock is ahead of the local clock.
	Skew time.Duration
	// Kubectl begins the commands in remedies. The default is "kubectl".
	Kubectl string

	seen map[string]time.Time // nil before the first complete diagnosis
	// jobFailures keeps why each Job's container terminated, since a Job that gives up deletes a pod that it restarts in place.
	jobFailures map[types.UID]Finding
}

// Verdict is the outcome for one object, or for all.
type Verdict string

// The verdicts.
const (
	Ready       Verdict = "ready"
	Progressing Verdict = "progressing"
	// Blocked cannot become ready unless someone changes something.
	Blocked Verdict = "blocked"
)

// Report is the result of one diagnosis.
type Report struct {
	Verdict  Verdict   `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Waiting describes the objects that are neither ready nor blocked.
	Waiting []string `json:"waiting,omitempty"`

	// Objects holds the objects that were checked, each with its dependencies.
	Objects []*Status `json:"-"`
	// Incomplete is true if the View has an answer pending. Nothing else in the report is then reliable.
	Incomplete bool `json:"-"`
	// Undecidable is true if none of the objects that are not yet ready can be read.
	Undecidable bool `json:"-"`
	// Empty is true if the scope holds nothing.
	Empty bool `json:"-"`
	// Next is when a suspected cause will count, or zero.
	Next time.Time `json:"-"`
}

// Evaluate runs one diagnosis.
func (j *Evaluator) Evaluate(view View, now time.Time) Report {
	d := &diagnosis{
		Evaluator: j, view: view, now: now.Add(j.Skew), kubectl: cmp.Or(j.Kubectl, "kubectl"),
		statuses: map[Ref]*Status{}, firstSeenAt: map[string]time.Time{}, memo: map[any]any{}, unchecked: map[string][]string{},
		nextJobFailures: map[types.UID]Finding{},
	}
	if !j.Started.IsZero() {
		d.started = j.Started.Add(j.Skew - time.Second) // It is exact, unlike a timestamp.
	}
	report := d.report(d.subjects())
	if !report.Next.IsZero() {
		report.Next = report.Next.Add(-j.Skew)
	}
	if !report.Incomplete {
		j.seen, j.jobFailures = d.firstSeenAt, d.nextJobFailures
	}
	return report
}

// diagnosis holds what one run of an Evaluator has worked out so far.
type diagnosis struct {
	*Evaluator
	view    View
	now     time.Time // by the cluster's clock, as are all times in a diagnosis
	started time.Time
	kubectl string

	statuses        map[Ref]*Status
	firstSeenAt     map[string]time.Time  // by key, when a cause was first seen
	nextJobFailures map[types.UID]Finding // the Evaluator's next jobFailures
	memo            map[any]any
	unchecked       map[string][]string // by reason, what could not be checked
	incomplete      bool
	empty           bool
}

// once memoizes work for the duration of a diagnosis. The key's type keeps callers apart.
func once[T any](d *diagnosis, key any, work func() T) T {
	if known, ok := d.memo[key]; ok {
		return known.(T)
	}
	result := work()
	d.memo[key] = result
	return result
}

func (d *diagnosis) age(t time.Time) time.Duration { return d.now.Sub(t) }
