package v1

// The conditions that all kinds share, by the kstatus conventions.
const (
	// ConditionReady is true only while every step has passed its check.
	ConditionReady = "Ready"
	// ConditionReconciling is present while the service is working toward Ready.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is present while nothing will improve unless someone changes something.
	ConditionStalled = "Stalled"
)

// A Cluster's steps.
const (
	// ConditionAccepted is true when the spec is valid and its Kubernetes version is available.
	ConditionAccepted = "Accepted"
	// ConditionControlPlaneReady is true when the API server serves and its controllers run.
	ConditionControlPlaneReady = "ControlPlaneReady"
	// ConditionNodesReady is true when every wanted node is admitted and Ready.
	ConditionNodesReady = "NodesReady"
	// ConditionTunnelReady is true when the API server reaches every kubelet.
	ConditionTunnelReady = "TunnelReady"
	// ConditionDNSReady is true when the cluster's DNS answers.
	ConditionDNSReady = "DNSReady"
	// ConditionReplicasReady is true when every replica of the control plane serves. A cluster with one does not have it.
	ConditionReplicasReady = "ReplicasReady"
	// ConditionSettled is true when no operation is under way, or asked for by the spec.
	ConditionSettled = "Settled"
)

// ClusterSteps lists a Cluster's steps in the order in which they finish.
func ClusterSteps() []string {
	return []string{ConditionAccepted, ConditionControlPlaneReady, ConditionNodesReady, ConditionTunnelReady, ConditionDNSReady, ConditionReplicasReady}
}

// A Machine's steps.
const (
	// ConditionAdmitted is true when the machine has traded a token for its own identity.
	ConditionAdmitted = "Admitted"
	// ConditionTunnelConnected comes from a real round trip. The machine's Node has it too.
	ConditionTunnelConnected = "TunnelConnected"
	// ConditionNodeReady mirrors the Node's Ready condition.
	ConditionNodeReady = "NodeReady"
	// ConditionKubeletReachable is true when a request from the API server reached the kubelet.
	ConditionKubeletReachable = "KubeletReachable"
)
