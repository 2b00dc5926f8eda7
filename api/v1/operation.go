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

// Outcome says how an operation stands or ended.
// +kubebuilder:validation:Enum=Running;Halted;Succeeded;Failed
type Outcome string

// The outcomes. The last two are final.
const (
	OutcomeRunning Outcome = "Running"
	// OutcomeHalted waits until its cause is mended or overridden.
	OutcomeHalted    Outcome = "Halted"
	OutcomeSucceeded Outcome = "Succeeded"
	OutcomeFailed    Outcome = "Failed"
)

// Operation is the record of one thing that was done to a cluster, and all that is needed to resume it.
type Operation struct {
	// Serial counts a cluster's operations from 1.
	Serial int64         `json:"serial"`
	Type   OperationType `json:"type"`
	// Summary says what it does, such as "upgrade from 1.33.4 to 1.34.3".
	Summary string `json:"summary"`
	// RequestedBy is a person, a channel, or the program that edited the Cluster.
	RequestedBy string      `json:"requestedBy"`
	Started     metav1.Time `json:"started"`
	// +optional
	Finished *metav1.Time `json:"finished,omitempty"`
	Outcome  Outcome      `json:"outcome"`
	// Step is the step that it has reached.
	// +optional
	Step string `json:"step,omitempty"`
	// Passed are the last steps before it, oldest first. They are kept only until it ends.
	// +optional
	Passed []string `json:"passed,omitempty"`
	// StepStarted is when it reached that step.
	// +optional
	StepStarted metav1.Time `json:"stepStarted,omitzero"`
	// Message says what it waits for, or why it ended as it did.
	// +optional
	Message string `json:"message,omitempty"`

	// Hurried tells that a rotation gives pods no time to read their new tokens, or a stop none to end.
	// +optional
	Hurried bool `json:"hurried,omitempty"`
	// +optional
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// +optional
	Restore *Restore `json:"restore,omitempty"`
}

// Open tells whether the operation has not ended.
func (o *Operation) Open() bool { return o.Outcome == OutcomeRunning || o.Outcome == OutcomeHalted }

// Operation returns the operation that has not ended, or nil.
func (s *ClusterStatus) Operation() *Operation {
	if i := slices.IndexFunc(s.Operations, func(o Operation) bool { return o.Open() }); i >= 0 {
		return &s.Operations[i]
	}
	return nil
}
