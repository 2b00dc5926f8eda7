//go:build linux

package console

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// tone is a health level, shown as a colour and a shape. Its values are classes in the style sheet.
type tone string

const (
	good tone = "good"
	busy tone = "busy"
	warn tone = "warn"
	bad  tone = "bad"
	idle tone = "idle"
)

// AltText describes the tone for screen readers.
func (t tone) AltText() string {
	return map[tone]string{good: "good", busy: "under way", warn: "in doubt", bad: "failed", idle: "idle"}[t]
}

// state is an object's health, as a short label and a message.
type state struct {
	Tone           tone
	Label, Message string
}

func stateOf(c *v1.Cluster) state {
	ready, phase := condition.Of(c.Status.Conditions, v1.ConditionReady), c.CurrentPhase()
	s := state{busy, string(phase), ready.Message}
	switch phase {
	case v1.PhaseReady:
		s.Tone = good
	case v1.PhaseNotReady:
		s.Tone, s.Label = warn, "Not ready"
	case v1.PhaseUnknown:
		s.Tone = warn
	case v1.PhaseStalled:
		s.Tone = bad
	case v1.PhaseStopped:
		s.Tone, s.Message = idle, "its data and addresses are kept"
	}
	switch {
	case phase == v1.PhaseDeleting && ready.Done:
		s.Message = ""
	case phase != v1.PhaseDeleting && (len(c.Status.Conditions) == 0 || c.Status.ObservedGeneration < c.Generation):
		s.Message = "waiting for the service to process it"
	}
	return s
}

// healthOf reads the conditions that all of the API's kinds share.
func healthOf(conditions []metav1.Condition) state {
	ready := condition.Of(conditions, v1.ConditionReady)
	switch {
	case ready.Done:
		return state{good, "Ready", ready.Message}
	case ready.Reason == v1.ReasonStopped:
		return state{idle, "Stopped", ready.Message}
	case meta.IsStatusConditionTrue(conditions, v1.ConditionStalled):
		return state{bad, "Stalled", ready.Message}
	case meta.IsStatusConditionPresentAndEqual(conditions, v1.ConditionReady, metav1.ConditionUnknown):
		return state{warn, "Unknown", ready.Message}
	}
	return state{warn, "Not ready", ready.Message}
}

func outcomeOf(op v1.Operation) state {
	s := state{bad, string(op.Outcome), op.Message}
	switch op.Outcome {
	case v1.OutcomeSucceeded:
		s.Tone = good
	case v1.OutcomeRunning:
		s.Tone, s.Label = busy, string(op.Type.Phase())
	case v1.OutcomeHalted, v1.OutcomeFailed:
	}
	return s
}

// toneOf distinguishes a step that is in progress from one that has failed.
func toneOf(step condition.Step) tone {
	switch {
	case step.Done:
		return good
	case step.Reason == v1.ReasonStopped:
		return idle
	case step.Unknown, step.Reason.InProgress():
		return busy
	}
	return bad
}
