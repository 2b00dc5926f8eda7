// Package condition turns the outcome of named steps into conditions, by the kstatus conventions.
package condition

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// maxMessage keeps a program's output from filling the record.
const maxMessage = 2048

// Step is the outcome of one step.
type Step struct {
	Type    string
	Done    bool
	Stalled bool // nothing will improve unless someone changes something
	Unknown bool // it was done when it was last checked, and that is too long ago
	Reason  string
	Message string
}

// LastDone reports whether the step was done when it was last checked, however long ago that is.
func (s Step) LastDone() bool { return s.Done || s.Unknown }

// Done is a step that is proven.
func Done(kind, reason, message string) Step {
	return Step{Type: kind, Done: true, Reason: reason, Message: message}
}

// Pending is a step that may finish by itself.
func Pending(kind, reason, message string) Step {
	return Step{Type: kind, Reason: reason, Message: message}
}

// Stalled is a step that waits for a person.
func Stalled(kind, reason, message string) Step {
	return Step{Type: kind, Stalled: true, Reason: reason, Message: message}
}

// Set records the steps, and derives Ready, Reconciling and Stalled from the first that is not done.
func Set(conditions *[]metav1.Condition, generation int64, readyMessage string, steps ...Step) {
	set := func(kind string, value bool, from Step) {
		c := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: generation, Reason: from.Reason, Message: from.Message}
		if value {
			c.Status = metav1.ConditionTrue
		}
		if len(c.Message) > maxMessage {
			c.Message = strings.ToValidUTF8(c.Message[:maxMessage], "")
		}
		meta.SetStatusCondition(conditions, c)
	}
	for _, step := range steps {
		set(step.Type, step.Done, step)
	}
	verdict := Done(v1.ConditionReady, "Proven", readyMessage)
	if i := slices.IndexFunc(steps, func(s Step) bool { return !s.Done }); i >= 0 {
		verdict = steps[i]
	}
	set(v1.ConditionReady, verdict.Done, verdict)
	for _, c := range []struct {
		kind    string
		present bool
	}{{v1.ConditionReconciling, !verdict.Done && !verdict.Stalled && verdict.Reason != v1.ReasonStopped}, {v1.ConditionStalled, verdict.Stalled}} {
		if c.present {
			set(c.kind, true, verdict)
		} else {
			meta.RemoveStatusCondition(conditions, c.kind)
		}
	}
}

// recordedFacts stay true when nobody checks them: they are about the record, and not about anything that runs.
var recordedFacts = []string{v1.ConditionAccepted, v1.ConditionAdmitted, v1.ConditionSettled, v1.ConditionReconciling, v1.ConditionStalled}

// MarkUnknown withdraws Ready and every step that was proven, and reports whether that changed anything.
func MarkUnknown(conditions *[]metav1.Condition, reason, message string) (changed bool) {
	for _, c := range slices.Clone(*conditions) {
		if c.Status == metav1.ConditionFalse || slices.Contains(recordedFacts, c.Type) {
			continue
		}
		c = metav1.Condition{Type: c.Type, Status: metav1.ConditionUnknown, ObservedGeneration: c.ObservedGeneration, Reason: reason, Message: message}
		changed = meta.SetStatusCondition(conditions, c) || changed
		if c.Type == v1.ConditionReady {
			c.Type, c.Status = v1.ConditionReconciling, metav1.ConditionTrue
			meta.SetStatusCondition(conditions, c)
		}
	}
	return changed
}

// Of reads a step back. One that was never recorded is pending.
func Of(conditions []metav1.Condition, kind string) Step {
	c := meta.FindStatusCondition(conditions, kind)
	if c == nil {
		return Pending(kind, "Starting", "starting")
	}
	return Step{Type: kind, Done: c.Status == metav1.ConditionTrue, Unknown: c.Status == metav1.ConditionUnknown, Reason: c.Reason, Message: c.Message}
}

// NextCheck says when to prove things again: soon just after Ready turned false, when someone is likely waiting.
func NextCheck(conditions []metav1.Condition, now time.Time) time.Duration {
	ready := meta.FindStatusCondition(conditions, v1.ConditionReady)
	if ready != nil && ready.Reason == v1.ReasonStopped {
		return 10 * time.Second
	}
	if ready == nil || ready.Status == metav1.ConditionTrue || meta.IsStatusConditionTrue(conditions, v1.ConditionStalled) {
		return 2 * time.Second
	}
	return min(max(now.Sub(ready.LastTransitionTime.Time)/60, 100*time.Millisecond), 2*time.Second)
}
