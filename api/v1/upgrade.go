package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Channel follows the versions that the service can supply.
// +kubebuilder:validation:Enum=rapid;regular;stable
type Channel string

// The channels.
const (
	// ChannelRapid is the newest tested minor.
	ChannelRapid Channel = "rapid"
	// ChannelRegular is the minor before that.
	ChannelRegular Channel = "regular"
	// ChannelStable is the one before regular.
	ChannelStable Channel = "stable"
)

// Channels lists the channels, fastest first.
func Channels() []Channel { return []Channel{ChannelRapid, ChannelRegular, ChannelStable} }

// Override names a safeguard that an upgrade skips.
// +kubebuilder:validation:Enum=removed-apis;disruption-budgets;regressions;backup
type Override string

// The overrides.
const (
	// OverrideRemovedAPIs upgrades although APIs that the target removes are in use.
	OverrideRemovedAPIs Override = "removed-apis"
	// OverrideDisruptionBudgets deletes the pods whose eviction a budget refuses.
	OverrideDisruptionBudgets Override = "disruption-budgets"
	// OverrideRegressions continues although something has become unhealthy.
	OverrideRegressions Override = "regressions"
	// OverrideBackup makes no backup first.
	OverrideBackup Override = "backup"
)

// Overrides lists every Override.
func Overrides() []Override {
	return []Override{OverrideRemovedAPIs, OverrideDisruptionBudgets, OverrideRegressions, OverrideBackup}
}

// UpgradePolicy says when and how a cluster is upgraded.
type UpgradePolicy struct {
	// Window is when a channel's upgrade may begin, such as "Sat,Sun 02:00-06:00" or "Mon-Fri 22:00-04:00 Europe/Berlin".
	// The default is "02:00-06:00", each day, in UTC.
	// +kubebuilder:validation:MaxLength=128
	// +optional
	Window string `json:"window,omitempty"`
	// Notice is the minimum time from announcing a channel's upgrade to beginning it. The default is 24h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}[hms]){1,3}$')",message="must be a time such as 24h, 90m or 0s"
	// +optional
	Notice *metav1.Duration `json:"notice,omitempty"`
	// Paused suspends a channel's upgrades. An upgrade that has begun halts before its next node or minor version.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Ignore names safeguards that every upgrade skips, for as long as it is set.
	// +listType=set
	// +kubebuilder:validation:MaxItems=4
	// +optional
	Ignore []Override `json:"ignore,omitempty"`
}

// ComingUpgrade is an upgrade that is due and has not begun.
type ComingUpgrade struct {
	Version string `json:"version"`
	// Announced is when the service first saw that the upgrade is due.
	Announced metav1.Time `json:"announced"`
	// NotBefore is the earliest time at which the upgrade begins. It is absent while upgrades are paused.
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`
	// Blocked says why the upgrade cannot begin.
	// +optional
	Blocked string `json:"blocked,omitempty"`
}

// Upgrade is the progress of an upgrade.
type Upgrade struct {
	From string `json:"from"`
	// Path holds the versions to go through, one minor at a time. The last is the target.
	Path []string `json:"path"`
	// Version is the version in Path that is being rolled out.
	Version string `json:"version"`
	// Generation is the generation of the spec when the upgrade began.
	Generation int64 `json:"generation"`
	// Automatic marks a channel's upgrade, which spec.upgrades.paused can halt.
	// +optional
	Automatic bool `json:"automatic,omitempty"`
	// +optional
	Ignore []Override `json:"ignore,omitempty"`
	// Backup names the backup that was made before this version.
	// +optional
	Backup string `json:"backup,omitempty"`
	// Node is the node that is being upgraded.
	// +optional
	Node string `json:"node,omitempty"`
	// Baseline holds digests of what was healthy before the upgrade. It is cleared when the upgrade finishes.
	// +optional
	Baseline []byte `json:"baseline,omitempty"`
}

// MachineUpgrade is present while a machine is being upgraded to its cluster's version.
type MachineUpgrade struct {
	Since metav1.Time `json:"since"`
	// WasCordoned is true if the node was already cordoned before the upgrade, and so stays cordoned afterwards.
	// +optional
	WasCordoned bool `json:"wasCordoned,omitempty"`
	// Message says what the machine's upgrade is waiting for.
	// +optional
	Message string `json:"message,omitempty"`
	// BlockedByBudget is true while a PodDisruptionBudget refuses an eviction.
	// +optional
	BlockedByBudget bool `json:"blockedByBudget,omitempty"`
	// Deadline is when the rollout halts if the machine is still waiting.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
}
