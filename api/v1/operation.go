package v1

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MaxOperations is how many operations a Cluster's status remembers.
const MaxOperations = 20

// OperationType says what is done to a cluster.
// +kubebuilder:validation:Enum=Upgrade;Restore;Rotate;Stop;Start
type OperationType string

// The operations. Only one runs on a cluster at a time.
const (
	OperationUpgrade OperationType = "Upgrade"
	OperationRestore OperationType = "Restore"
	OperationRotate  OperationType = "Rotate"
	OperationStop    OperationType = "Stop"
	OperationStart   OperationType = "Start"
)

// Outcome is the state or the result of an operation.
// +kubebuilder:validation:Enum=Running;Halted;Succeeded;Failed
type Outcome string

// The outcomes. The last two are final.
const (
	OutcomeRunning Outcome = "Running"
	// OutcomeHalted means that the operation waits until the cause is fixed or overridden.
	OutcomeHalted    Outcome = "Halted"
	OutcomeSucceeded Outcome = "Succeeded"
	OutcomeFailed    Outcome = "Failed"
)

// Operation describes one operation on a cluster, with everything that is needed to resume it.
type Operation struct {
	// Serial counts a cluster's operations from 1.
	Serial int64         `json:"serial"`
	Type   OperationType `json:"type"`
	// Summary says what the operation does, such as "upgrade from 1.33.4 to 1.34.3".
	Summary string `json:"summary"`
	// RequestedBy is a user, a channel, or the client that edited the Cluster.
	RequestedBy string      `json:"requestedBy"`
	Started     metav1.Time `json:"started"`
	// +optional
	Finished *metav1.Time `json:"finished,omitempty"`
	Outcome  Outcome      `json:"outcome"`
	// Step is the current step.
	// +optional
	Step string `json:"step,omitempty"`
	// Passed lists the most recent earlier steps, oldest first. It is cleared when the operation finishes.
	// +optional
	Passed []string `json:"passed,omitempty"`
	// StepStarted is when the current step began.
	// +optional
	StepStarted metav1.Time `json:"stepStarted,omitzero"`
	// Message says what the operation is waiting for, or explains its outcome.
	// +optional
	Message string `json:"message,omitempty"`

	// Hurried is true if a rotation gives pods no time to read their new tokens, or a stop gives them no time to terminate.
	// +optional
	Hurried bool `json:"hurried,omitempty"`
	// +optional
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// +optional
	Restore *Restore `json:"restore,omitempty"`
}

// Open reports whether the operation is unfinished.
func (o *Operation) Open() bool { return o.Outcome == OutcomeRunning || o.Outcome == OutcomeHalted }

// Operation returns the operation that is unfinished, or nil.
func (s *ClusterStatus) Operation() *Operation {
	if i := slices.IndexFunc(s.Operations, func(o Operation) bool { return o.Open() }); i >= 0 {
		return &s.Operations[i]
	}
	return nil
}
