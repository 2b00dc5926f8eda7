package diagnose

// Code names a kind of cause. Scripts and alerts match on it, so it never changes. Each has an entry in docs/findings.md.
type Code string

// What was asked for.
const (
	NotFound       Code = "NotFound"
	KindUnknown    Code = "KindUnknown"
	NothingMatches Code = "NothingMatches"
	ReleaseStuck   Code = "ReleaseStuck"
	ReleaseFailed  Code = "ReleaseFailed"
	NotChecked     Code = "NotChecked"
)

// Selectors and ports.
const (
	SelectorMatchesNothing Code = "SelectorMatchesNothing"
	LabelsNotOnTemplate    Code = "LabelsNotOnTemplate"
	PodsInOtherNamespace   Code = "PodsInOtherNamespace"
	NoReplicas             Code = "NoReplicas"
	SelectorTooWide        Code = "SelectorTooWide"
	NoEndpoints            Code = "NoEndpoints"
	TargetPortUndeclared   Code = "TargetPortUndeclared"
	ProtocolMismatch       Code = "ProtocolMismatch"
	NothingListening       Code = "NothingListening"
	ListensOnLoopback      Code = "ListensOnLoopback"
	PolicyShutsOff         Code = "PolicyShutsOff"
)

// Pods.
const (
	ProbeFailing          Code = "ProbeFailing"
	ProbeKillsContainer   Code = "ProbeKillsContainer"
	ReadinessGateUnmet    Code = "ReadinessGateUnmet"
	CrashLoop             Code = "CrashLoop"
	OutOfMemory           Code = "OutOfMemory"
	ImageUnavailable      Code = "ImageUnavailable"
	ConfigMapMissing      Code = "ConfigMapMissing"
	SecretMissing         Code = "SecretMissing"
	KeyMissing            Code = "KeyMissing"
	ServiceAccountMissing Code = "ServiceAccountMissing"
	ContainerCannotStart  Code = "ContainerCannotStart"
	InitContainerStuck    Code = "InitContainerStuck"
	SandboxFails          Code = "SandboxFails"
	PodFailed             Code = "PodFailed"
	QuotaRefuses          Code = "QuotaRefuses"
	AdmissionRefuses      Code = "AdmissionRefuses"
)

// Scheduling and volumes.
const (
	NoNodes               Code = "NoNodes"
	NoNodeMatches         Code = "NoNodeMatches"
	TaintNotTolerated     Code = "TaintNotTolerated"
	NodesCordoned         Code = "NodesCordoned"
	InsufficientResources Code = "InsufficientResources"
	HostPortTaken         Code = "HostPortTaken"
	PlacementRuleUnmet    Code = "PlacementRuleUnmet"
	SchedulingGated       Code = "SchedulingGated"
	SchedulerAbsent       Code = "SchedulerAbsent"
	Unschedulable         Code = "Unschedulable"
	ClaimMissing          Code = "ClaimMissing"
	StorageClassMissing   Code = "StorageClassMissing"
	NoVolumeMatches       Code = "NoVolumeMatches"
	ProvisioningFails     Code = "ProvisioningFails"
	VolumeUnavailable     Code = "VolumeUnavailable"
)

// Workloads.
const (
	RolloutPaused   Code = "RolloutPaused"
	RolloutStuck    Code = "RolloutStuck"
	JobFailed       Code = "JobFailed"
	JobSuspended    Code = "JobSuspended"
	ConditionFailed Code = "ConditionFailed"
)

// Load balancers and Ingresses.
const (
	LoadBalancerPending       Code = "LoadBalancerPending"
	LoadBalancerClassUnserved Code = "LoadBalancerClassUnserved"
	InternalButPublic         Code = "InternalButPublic"
	IngressPending            Code = "IngressPending"
	IngressClassUnserved      Code = "IngressClassUnserved"
	ServiceMissing            Code = "ServiceMissing"
	ServicePortMissing        Code = "ServicePortMissing"
)

// The cluster.
const (
	NodeNotReady       Code = "NodeNotReady"
	NodeUnderPressure  Code = "NodeUnderPressure"
	TunnelDown         Code = "TunnelDown"
	KubeletUnreachable Code = "KubeletUnreachable"
	DNSMissing         Code = "DNSMissing"
	WebhookUnavailable Code = "WebhookUnavailable"
	APIUnavailable     Code = "APIUnavailable"
	StuckOnFinalizer   Code = "StuckOnFinalizer"
	ClusterNotReady    Code = "ClusterNotReady"
)
