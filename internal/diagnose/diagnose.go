// Package diagnose turns a cluster's objects into a verdict and findings. It does no I/O:
// it reads a View, which may answer "not yet", and is run again when there is more to see.
package diagnose

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// DefaultGrace lets objects arrive a few seconds apart, and still gives a certain verdict within ten.
const DefaultGrace = 8 * time.Second

// Scope says what to judge: the Objects, the Release, or else all in the Namespace that the Selector matches.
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
	// Survey asks whether things are well, not whether they have arrived: a Job may be running.
	Survey bool
	// Cluster adds nodes, tunnels, DNS, webhooks and aggregated APIs.
	Cluster bool
}

// Probing says which ports of pods may be connected to.
type Probing int

// The kinds of probing.
const (
	ProbeAll Probing = iota
	// ProbeDoubtful connects only where a port number is not declared by its pod.
	ProbeDoubtful
	ProbeNone
)

// Judge judges one scope, once or again and again. It remembers since when it has seen each cause.
type Judge struct {
	Scope Scope
	// Grace is how long a cause must last before it counts. Causes that often pass by themselves get more.
	Grace   time.Duration
	Probing Probing
	// Started is when the waiting began, and so since when an absent object has been missed. It is zero for a single look.
	Started time.Time
	// Skew is how far the cluster's clock is ahead of ours.
	Skew time.Duration
	// Kubectl begins the commands in remedies. The default is "kubectl".
	Kubectl string

	seen map[string]time.Time // nil before the first complete pass
	// lastWords keeps why each Job's container ended, since a Job that gives up deletes a pod that it restarts in place.
	lastWords map[types.UID]Finding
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

// Report is the result of one pass.
type Report struct {
	Verdict  Verdict   `json:"verdict"`
	Findings []Finding `json:"findings"`
	// Waiting says what is neither ready nor blocked.
	Waiting []string `json:"waiting,omitempty"`

	// Objects holds what was judged, each with the chain below it.
	Objects []*Status `json:"-"`
	// Incomplete tells that the View still owes an answer, so that nothing else here can be relied on.
	Incomplete bool `json:"-"`
	// Undecidable tells that all that is left to judge cannot be read.
	Undecidable bool `json:"-"`
	// Empty tells that the scope holds nothing.
	Empty bool `json:"-"`
	// Next is when a suspected cause will count, or zero.
	Next time.Time `json:"-"`
}

// Judge makes one pass.
func (j *Judge) Judge(view View, now time.Time) Report {
	p := &pass{
		Judge: j, view: view, now: now.Add(j.Skew), kubectl: cmp.Or(j.Kubectl, "kubectl"),
		statuses: map[Ref]*Status{}, flagged: map[string]time.Time{}, memo: map[any]any{}, gaps: map[string][]string{},
		heard: map[types.UID]Finding{},
	}
	if !j.Started.IsZero() {
		p.started = j.Started.Add(j.Skew - time.Second) // It is exact, unlike a timestamp.
	}
	report := p.report(p.subjects())
	if !report.Next.IsZero() {
		report.Next = report.Next.Add(-j.Skew)
	}
	if !report.Incomplete {
		j.seen, j.lastWords = p.flagged, p.heard
	}
	return report
}

// pass holds what one judgement has worked out so far.
type pass struct {
	*Judge
	view    View
	now     time.Time // by the cluster's clock, as are all times in a pass
	started time.Time
	kubectl string

	statuses   map[Ref]*Status
	flagged    map[string]time.Time  // by key, when a cause was first seen
	heard      map[types.UID]Finding // the next lastWords
	memo       map[any]any
	gaps       map[string][]string // by reason, what could not be checked
	incomplete bool
	empty      bool
}

// once works something out only once in a pass. The key's type keeps callers apart.
func once[T any](p *pass, key any, work func() T) T {
	if known, ok := p.memo[key]; ok {
		return known.(T)
	}
	result := work()
	p.memo[key] = result
	return result
}

func (p *pass) age(t time.Time) time.Duration { return p.now.Sub(t) }
