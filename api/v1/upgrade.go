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

// Override names a safeguard that an upgrade goes without.
// +kubebuilder:validation:Enum=removed-apis;disruption-budgets;regressions;backup
type Override string

// The overrides.
const (
	// OverrideRemovedAPIs upgrades although APIs that the target removes are in use.
	OverrideRemovedAPIs Override = "removed-apis"
	// OverrideDisruptionBudgets deletes the pods whose eviction a budget refuses.
	OverrideDisruptionBudgets Override = "disruption-budgets"
	// OverrideRegressions goes on although something has stopped being healthy.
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
	// Notice is the least time from announcing a channel's upgrade to beginning it. The default is 24h.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=16
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,4}[hms]){1,3}$')",message="must be a time such as 24h, 90m or 0s"
	// +optional
	Notice *metav1.Duration `json:"notice,omitempty"`
	// Paused holds a channel's upgrades back. One that has begun stops before its next node or minor.
	// +optional
	Paused bool `json:"paused,omitempty"`
	// Ignore names safeguards that every upgrade goes without, for as long as it is set.
	// +listType=set
	// +kubebuilder:validation:MaxItems=4
	// +optional
	Ignore []Override `json:"ignore,omitempty"`
}

// ComingUpgrade is one that is due and has not begun.
type ComingUpgrade struct {
	Version string `json:"version"`
	// Announced is when the service first saw that it is due.
	Announced metav1.Time `json:"announced"`
	// NotBefore is the earliest that it begins. It is absent while upgrades are paused.
	// +optional
	NotBefore *metav1.Time `json:"notBefore,omitempty"`
	// Blocked says why it cannot begin.
	// +optional
	Blocked string `json:"blocked,omitempty"`
}

// Upgrade is how far an upgrade has got.
type Upgrade struct {
	From string `json:"from"`
	// Path holds the versions to go through, one minor at a time. The last is the target.
	Path []string `json:"path"`
	// Version is the one among them that is being rolled out.
	Version string `json:"version"`
	// Generation is that of the spec when the upgrade began.
	Generation int64 `json:"generation"`
	// Automatic marks a channel's upgrade, which a pause holds.
	// +optional
	Automatic bool `json:"automatic,omitempty"`
	// +optional
	Ignore []Override `json:"ignore,omitempty"`
	// Backup names the backup that was made before this version.
	// +optional
	Backup string `json:"backup,omitempty"`
	// Node is the one whose turn it is.
	// +optional
	Node string `json:"node,omitempty"`
	// Baseline holds digests of what was healthy before. It is dropped at the end.
	// +optional
	Baseline []byte `json:"baseline,omitempty"`
}

// MachineUpgrade is present while a machine is taken to its cluster's version.
type MachineUpgrade struct {
	Since metav1.Time `json:"since"`
	// WasCordoned tells that someone else had cordoned the node, and so it stays cordoned.
	// +optional
	WasCordoned bool `json:"wasCordoned,omitempty"`
	// Message says what it waits for.
	// +optional
	Message string `json:"message,omitempty"`
	// Deadline is when that wait halts the rollout.
	// +optional
	Deadline *metav1.Time `json:"deadline,omitempty"`
}
