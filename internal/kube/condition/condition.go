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

// maxMessage keeps a program's output from filling the object.
const maxMessage = 2048

// Step is the outcome of one step.
type Step struct {
	Type    string
	Done    bool
	Stalled bool // it cannot finish until a user acts
	Unknown bool // it was done when it was last checked, and that is too long ago
	Reason  v1.Reason
	Message string
}

// LastDone reports whether the step was done when it was last checked, however long ago that is.
func (s Step) LastDone() bool { return s.Done || s.Unknown }

// Done returns a step that has succeeded.
func Done(kind string, reason v1.Reason, message string) Step {
	return Step{Type: kind, Done: true, Reason: reason, Message: message}
}

// Pending returns a step that may finish by itself.
func Pending(kind string, reason v1.Reason, message string) Step {
	return Step{Type: kind, Reason: reason, Message: message}
}

// Stalled returns a step that needs a user's action.
func Stalled(kind string, reason v1.Reason, message string) Step {
	return Step{Type: kind, Stalled: true, Reason: reason, Message: message}
}

// Set records the steps, and derives Ready, Reconciling and Stalled from the first that is not done.
func Set(conditions *[]metav1.Condition, generation int64, readyMessage string, steps ...Step) {
	set := func(kind string, value bool, from Step) {
		c := metav1.Condition{
			Type: kind, Status: metav1.ConditionFalse, ObservedGeneration: generation, Reason: string(from.Reason), Message: from.Message,
		}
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
	overall := Done(v1.ConditionReady, v1.ReasonProven, readyMessage)
	if i := slices.IndexFunc(steps, func(s Step) bool { return !s.Done }); i >= 0 {
		overall = steps[i]
	}
	set(v1.ConditionReady, overall.Done, overall)
	for _, c := range []struct {
		kind    string
		present bool
	}{
		{v1.ConditionReconciling, !overall.Done && !overall.Stalled && overall.Reason != v1.ReasonStopped},
		{v1.ConditionStalled, overall.Stalled},
	} {
		if c.present {
			set(c.kind, true, overall)
		} else {
			meta.RemoveStatusCondition(conditions, c.kind)
		}
	}
}

// nonExpiring conditions stay valid without health checks, since they describe the object and not anything that runs.
var nonExpiring = []string{v1.ConditionAccepted, v1.ConditionAdmitted, v1.ConditionSettled, v1.ConditionReconciling, v1.ConditionStalled}

// MarkUnknown sets Ready and every successful health check to Unknown, and reports whether that changed anything.
func MarkUnknown(conditions *[]metav1.Condition, reason v1.Reason, message string) (changed bool) {
	for _, c := range slices.Clone(*conditions) {
		if c.Status == metav1.ConditionFalse || slices.Contains(nonExpiring, c.Type) {
			continue
		}
		c = metav1.Condition{
			Type: c.Type, Status: metav1.ConditionUnknown, ObservedGeneration: c.ObservedGeneration, Reason: string(reason), Message: message,
		}
		changed = meta.SetStatusCondition(conditions, c) || changed
		if c.Type == v1.ConditionReady {
			c.Type, c.Status = v1.ConditionReconciling, metav1.ConditionTrue
			meta.SetStatusCondition(conditions, c)
		}
	}
	return changed
}

// Of returns the step that a condition records. A missing condition counts as pending.
func Of(conditions []metav1.Condition, kind string) Step {
	c := meta.FindStatusCondition(conditions, kind)
	if c == nil {
		return Pending(kind, v1.ReasonStarting, "starting")
	}
	return Step{
		Type: kind, Done: c.Status == metav1.ConditionTrue, Unknown: c.Status == metav1.ConditionUnknown,
		Reason: v1.Reason(c.Reason), Message: c.Message,
	}
}

// NextCheck returns the delay until the next health check. It is short just after Ready turned false, when a user is likely waiting.
func NextCheck(conditions []metav1.Condition, now time.Time) time.Duration {
	ready := meta.FindStatusCondition(conditions, v1.ConditionReady)
	if ready != nil && v1.Reason(ready.Reason) == v1.ReasonStopped {
		return 10 * time.Second
	}
	if ready == nil || ready.Status == metav1.ConditionTrue || meta.IsStatusConditionTrue(conditions, v1.ConditionStalled) {
		return 2 * time.Second
	}
	return min(max(now.Sub(ready.LastTransitionTime.Time)/60, 100*time.Millisecond), 2*time.Second)
}
