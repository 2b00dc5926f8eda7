package v1

// Conditions of both kinds, by the kstatus conventions.
const (
	// ConditionReady is true only while every step is proven.
	ConditionReady = "Ready"
	// ConditionReconciling is present while the service is working toward Ready.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while nothing will improve unless someone changes something.
	ConditionStalled = "Stalled"
)

// Reasons of a Machine that its Cluster passes on.
const (
	// ReasonNotAdmitted is that of a local machine that was given up.
	ReasonNotAdmitted = "NotAdmitted"
	// ReasonCannotRemove is that of a local machine whose processes or files will not go.
	ReasonCannotRemove = "CannotRemove"
)

// ReasonStopped is why a stopped Cluster and its Machines are not Ready.
const ReasonStopped = "Stopped"

// ReasonStopping is why a Machine whose pods are ending with its Cluster is not Ready.
const ReasonStopping = "Stopping"

// ReasonDataLost is why a Cluster whose etcd has lost its files is Stalled.
const ReasonDataLost = "DataLost"

// ReasonDegraded is why a Cluster that works, with fewer replicas than it should have, is not Ready.
const ReasonDegraded = "Degraded"

// A Cluster's steps.
const (
	// ConditionAccepted tells that the spec is valid and its Kubernetes version is at hand.
	ConditionAccepted = "Accepted"
	// ConditionControlPlaneReady tells that the API server serves and its controllers run.
	ConditionControlPlaneReady = "ControlPlaneReady"
	// ConditionNodesReady tells that every wanted node is admitted and Ready.
	ConditionNodesReady = "NodesReady"
	// ConditionTunnelReady tells that the API server reaches every kubelet.
	ConditionTunnelReady = "TunnelReady"
	// ConditionDNSReady tells that the cluster's DNS answers.
	ConditionDNSReady = "DNSReady"
	// ConditionReplicasReady tells that every replica of the control plane serves. A cluster with one does not have it.
	ConditionReplicasReady = "ReplicasReady"
	// ConditionSettled tells that no operation is under way, or asked for by the spec.
	ConditionSettled = "Settled"
)

// ClusterSteps lists a Cluster's steps in the order in which they finish.
func ClusterSteps() []string {
	return []string{ConditionAccepted, ConditionControlPlaneReady, ConditionNodesReady, ConditionTunnelReady, ConditionDNSReady, ConditionReplicasReady}
}

// A Machine's steps.
const (
	// ConditionAdmitted tells that the machine has traded a token for its own identity.
	ConditionAdmitted = "Admitted"
	// ConditionTunnelConnected comes from a real round trip. The machine's Node has it too.
	ConditionTunnelConnected = "TunnelConnected"
	// ConditionNodeReady mirrors the Node's Ready condition.
	ConditionNodeReady = "NodeReady"
	// ConditionKubeletReachable tells that a request from the API server reached the kubelet.
	ConditionKubeletReachable = "KubeletReachable"
)
