package v1

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Phase sums up a Cluster's state in one word.
type Phase string

// The phases.
const (
	// PhaseCreating lasts until the cluster is first Ready, or something fails.
	PhaseCreating Phase = "Creating"
	PhaseReady    Phase = "Ready"
	// PhaseNotReady may end by itself.
	PhaseNotReady Phase = "NotReady"
	// PhaseStalled lasts until someone changes something.
	PhaseStalled Phase = "Stalled"
	// PhaseUnknown means that no service is checking the cluster.
	PhaseUnknown  Phase = "Unknown"
	PhaseStopped  Phase = "Stopped"
	PhaseDeleting Phase = "Deleting"

	// The phases of operations that are running.
	PhaseStopping  Phase = "Stopping"
	PhaseStarting  Phase = "Starting"
	PhaseUpgrading Phase = "Upgrading"
	PhaseRestoring Phase = "Restoring"
	PhaseRotating  Phase = "Rotating"
)

// CurrentPhase is what the service writes to status.phase. Unlike that field, it is right at once after a deletion or a change of the spec.
func (c *Cluster) CurrentPhase() Phase {
	status := &c.Status
	ready := meta.FindStatusCondition(status.Conditions, ConditionReady)
	observed := ready != nil && status.ObservedGeneration >= c.Generation
	creating := status.Phase == PhaseCreating || status.Endpoint == ""
	switch op := status.Operation(); {
	case c.DeletionTimestamp != nil:
		return PhaseDeleting
	case observed && meta.IsStatusConditionTrue(status.Conditions, ConditionStalled):
		return PhaseStalled
	case op != nil:
		return op.Type.Phase()
	case observed && status.Stopped && c.Spec.Stopped:
		return PhaseStopped
	case observed && ready.Status == metav1.ConditionTrue:
		return PhaseReady
	case observed && ready.Status == metav1.ConditionUnknown:
		return PhaseUnknown
	case creating && (!observed || Reason(ready.Reason).InProgress()):
		return PhaseCreating
	}
	return PhaseNotReady
}

// Phase is that of a cluster on which an operation of this type runs.
func (t OperationType) Phase() Phase {
	switch t {
	case OperationUpgrade:
		return PhaseUpgrading
	case OperationRestore:
		return PhaseRestoring
	case OperationRotate:
		return PhaseRotating
	case OperationStop:
		return PhaseStopping
	case OperationStart:
		return PhaseStarting
	}
	return PhaseNotReady
}
