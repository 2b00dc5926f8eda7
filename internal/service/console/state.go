//go:build linux

package console

import (
	"cmp"
	"slices"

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
	s := healthOf(c.Status.Conditions)
	ready := meta.FindStatusCondition(c.Status.Conditions, v1.ConditionReady)
	op := c.Status.Operation()
	switch {
	case c.DeletionTimestamp != nil:
		if s.Tone == good {
			s.Message = ""
		}
		return state{busy, "Deleting", s.Message}
	case op != nil:
		s.Tone, s.Label = outcomeOf(*op).Tone, outcomeOf(*op).Label
	case ready == nil:
		return state{busy, "Creating", "waiting for the service to take it up"}
	case c.Status.ObservedGeneration < c.Generation:
		return state{busy, "Changing", "waiting for the service to take the change up"}
	case c.Status.Stopped:
		return state{idle, "Stopped", "its data and addresses are kept"}
	case s.Tone == warn && neverReady(c, ready) && toneOf(condition.Step{Reason: ready.Reason}) != bad:
		s.Tone, s.Label = busy, "Creating"
	}
	return s
}

// neverReady reports whether Ready has not changed since the cluster's first spec was accepted.
func neverReady(c *v1.Cluster, ready *metav1.Condition) bool {
	accepted := meta.FindStatusCondition(c.Status.Conditions, v1.ConditionAccepted)
	return c.Generation <= 1 && (accepted == nil || !ready.LastTransitionTime.After(accepted.LastTransitionTime.Time))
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
		s.Tone, s.Label = busy, cmp.Or(map[v1.OperationType]string{
			v1.OperationUpgrade: "Upgrading", v1.OperationRestore: "Restoring", v1.OperationRotate: "Rotating",
			v1.OperationStop: "Stopping", v1.OperationStart: "Starting",
		}[op.Type], s.Label)
	case v1.OutcomeHalted, v1.OutcomeFailed:
	}
	return s
}

// toneOf distinguishes a step that is in progress from one that has failed.
func toneOf(step condition.Step) tone {
	failures := []string{
		"ProgramFails", "CannotStart", "CannotScale", "Disconnected",
		"NoAnswer", "DiskFull", "EtcdFull", "EtcdDamaged", "Refused", "NoRoom",
		"NoQuorum", "Blocked", v1.ReasonDataLost, v1.ReasonNotAdmitted, v1.ReasonCannotRemove,
	}
	switch {
	case step.Done:
		return good
	case step.Reason == v1.ReasonStopped:
		return idle
	case slices.Contains(failures, step.Reason):
		return bad
	}
	return busy
}
