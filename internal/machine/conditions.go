package machine

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/plane/gateway"
)

// observation is all that one reconciliation has learned about a machine.
type observation struct {
	Status   v1.MachineStatus
	Cluster  *v1.Cluster
	NodeName string
	// Problem is what a failing program has reported. It explains whatever else is wrong.
	Problem string
	// RestartsAfter names the machine that must be back before this one restarts with new mounts.
	RestartsAfter string

	Tunnel     *gateway.Tunnel // nil if the gateway could not be asked
	Node       *corev1.Node
	NodeErr    error
	KubeletErr error
}

func conditionsOf(o observation) []condition.Step {
	pending := func(kind string, reason v1.Reason, message string) condition.Step {
		if o.Problem != "" {
			message += ": " + o.Problem
		}
		return condition.Pending(kind, reason, message)
	}
	admitted := condition.Done(v1.ConditionAdmitted, v1.ReasonAdmitted, "it has its own identity")
	if attempts := o.Status.Attempts; givenUp(attempts) {
		admitted = condition.Stalled(v1.ConditionAdmitted, v1.ReasonNotAdmitted, fmt.Sprintf(
			"not admitted in %d attempts (%s); once that is mended, try again with wetdock node remove %s %s --yes, or by changing the Cluster",
			attempts.Failed, attempts.Cause, o.Cluster.Name, o.NodeName))
	} else if o.Status.AdmittedAt == nil {
		admitted = pending(v1.ConditionAdmitted, v1.ReasonWaiting, "the agent has not enrolled yet")
	}

	tunnel := tunnelCondition(o.Tunnel)
	if !tunnel.Done {
		tunnel = pending(tunnel.Type, tunnel.Reason, tunnel.Message)
	}

	kubelet := condition.Done(v1.ConditionKubeletReachable, v1.ReasonAnswers, "the kubelet answers through the tunnel")
	switch {
	case !tunnel.Done || o.Node == nil:
		kubelet = condition.Pending(kubelet.Type, v1.ReasonNotTried, "waiting for the tunnel and the node")
	case o.KubeletErr != nil:
		kubelet = pending(kubelet.Type, v1.ReasonNoAnswer, "the kubelet does not answer ("+o.KubeletErr.Error()+")")
	}

	node := condition.Done(v1.ConditionNodeReady, v1.ReasonReady, "the node is Ready")
	switch ready := nodeCondition(o.Node, corev1.NodeReady); {
	case o.NodeErr != nil:
		node = pending(node.Type, v1.ReasonNoNode, o.NodeErr.Error())
	case o.Node == nil:
		node = pending(node.Type, v1.ReasonNoNode, "waiting for the control plane")
	case slices.ContainsFunc(o.Node.Spec.Taints, isImagesTaint):
		node = pending(node.Type, v1.ReasonStarting, awaitedImport(o))
	case ready == nil || !reported(o.Node):
		node = pending(node.Type, v1.ReasonStarting, "waiting for the kubelet")
	case o.Problem != "":
		node = condition.Pending(node.Type, v1.ReasonProgramFails, o.Problem)
	case hasDiskPressure(o.Node):
		node = condition.Pending(node.Type, v1.ReasonDiskFull, "its disk is nearly full, so it evicts pods and takes no new ones; free 1 GiB there, and it goes on by itself")
	case o.RestartsAfter != "":
		node = condition.Pending(node.Type, v1.ReasonApplying, "it restarts with the new mounts once "+o.RestartsAfter+" has")
	case o.Status.Agent.Generation != o.Cluster.Status.AcceptedGeneration:
		node = pending(node.Type, v1.ReasonApplying, "the agent has not applied the cluster's spec yet")
	case o.Cluster.Status.Accepted.Network.CNI == v1.CNINone:
		node.Message = "the kubelet runs; the pod network is your own plugin's"
	case ready.Status != corev1.ConditionTrue:
		node = pending(node.Type, v1.ReasonNotReady, ready.Message)
	}
	return []condition.Step{admitted, tunnel, node, kubelet}
}

// filesMissing returns the conditions of an admitted local machine that has no directory. Creating a new one would hide a late mount.
func filesMissing(m *v1.Machine, dir string) []condition.Step {
	why := fmt.Sprintf("its directory %s is missing; mount it or put it back, or else replace the machine with wetdock node remove %s %s --force",
		dir, m.Spec.Cluster, m.Spec.NodeName)
	return []condition.Step{
		condition.Stalled(v1.ConditionNodeReady, v1.ReasonDataLost, why),
		condition.Pending(v1.ConditionTunnelConnected, v1.ReasonNotTried, why), condition.Pending(v1.ConditionKubeletReachable, v1.ReasonNotTried, why),
	}
}

func tunnelCondition(t *gateway.Tunnel) condition.Step {
	const kind = v1.ConditionTunnelConnected
	switch {
	case t == nil:
		return condition.Pending(kind, v1.ReasonNoGateway, "waiting for the control plane")
	case t.Connected:
		return condition.Done(kind, v1.ReasonRoundTrip, "the agent answers through the tunnel")
	case t.Since.IsZero():
		return condition.Pending(kind, v1.ReasonNeverConnected, "the agent has not connected to the control plane yet")
	}
	return condition.Pending(kind, v1.ReasonDisconnected, "not connected to the control plane since "+t.Since.UTC().Format(time.DateTime+" MST"))
}

// tunnelStatus keeps the old round trip for a while, and then unless the new one differs much,
// so that a settled machine causes no writes and a busy one few.
func tunnelStatus(old *v1.Tunnel, t *gateway.Tunnel, now time.Time) *v1.Tunnel {
	if t == nil || !t.Connected {
		return nil
	}
	since := metav1.NewTime(t.Since.Truncate(time.Second))
	if old != nil && old.ConnectedSince.Equal(&since) && old.RoundTrip.Duration > 0 {
		low, high := min(old.RoundTrip.Duration, t.RoundTrip), max(old.RoundTrip.Duration, t.RoundTrip)
		if now.Sub(old.MeasuredAt.Time) < 15*time.Second || high < low+low/2+2*time.Millisecond {
			return old
		}
	}
	return &v1.Tunnel{ConnectedSince: since, RoundTrip: metav1.Duration{Duration: t.RoundTrip.Round(10 * time.Microsecond)}, MeasuredAt: metav1.NewTime(now)}
}

func reported(node *corev1.Node) bool { return node.Status.NodeInfo.KubeletVersion != "" }

func hasDiskPressure(node *corev1.Node) bool {
	pressure := nodeCondition(node, corev1.NodeDiskPressure)
	return pressure != nil && pressure.Status == corev1.ConditionTrue
}

func nodeCondition(node *corev1.Node, kind corev1.NodeConditionType) *corev1.NodeCondition {
	if node == nil {
		return nil
	}
	for i := range node.Status.Conditions {
		if node.Status.Conditions[i].Type == kind {
			return &node.Status.Conditions[i]
		}
	}
	return nil
}
