package v1

// Reason is the cause that a condition gives, as one word. Programs may compare it. A condition's message is for people.
type Reason string

// The reasons of conditions that are true.
const (
	ReasonAdmitted     Reason = "Admitted"
	ReasonAllConnected Reason = "AllConnected"
	ReasonAllReady     Reason = "AllReady"
	ReasonAllServe     Reason = "AllServe"
	ReasonAnswers      Reason = "Answers"
	ReasonIdle         Reason = "Idle"
	ReasonNoNodes      Reason = "NoNodes"
	ReasonNotChecked   Reason = "NotChecked"
	ReasonOff          Reason = "Off"
	ReasonProven       Reason = "Proven"
	ReasonReady        Reason = "Ready"
	ReasonRoundTrip    Reason = "RoundTrip"
	ReasonServing      Reason = "Serving"
	ReasonStored       Reason = "Stored"
	ReasonValid        Reason = "Valid"
)

// The reasons of work in progress, or of a state that was asked for.
const (
	ReasonAPIServerStarting Reason = "APIServerStarting"
	ReasonApplying          Reason = "Applying"
	ReasonCopying           Reason = "Copying"
	ReasonDeleting          Reason = "Deleting"
	ReasonEtcdRecovering    Reason = "EtcdRecovering"
	ReasonFetching          Reason = "Fetching"
	ReasonInUse             Reason = "InUse"
	ReasonNeverConnected    Reason = "NeverConnected"
	ReasonNoGateway         Reason = "NoGateway"
	ReasonNoNode            Reason = "NoNode"
	ReasonNoPod             Reason = "NoPod"
	ReasonNotReady          Reason = "NotReady"
	ReasonNotTried          Reason = "NotTried"
	ReasonRemoving          Reason = "Removing"
	ReasonReplacing         Reason = "Replacing"
	ReasonRestarting        Reason = "Restarting"
	ReasonSkipped           Reason = "Skipped"
	ReasonStarting          Reason = "Starting"
	ReasonWaiting           Reason = "Waiting"
	// ReasonStopped is why a stopped Cluster and its Machines are not Ready.
	ReasonStopped Reason = "Stopped"
	// ReasonStopping is why a Machine whose pods are ending with its Cluster is not Ready.
	ReasonStopping Reason = "Stopping"
)

// The reasons of failures. A control plane in a host cluster may also give the code of a finding, such as Unschedulable.
const (
	ReasonAddonsFail        Reason = "AddonsFail"
	ReasonAPIServerNotReady Reason = "APIServerNotReady"
	ReasonCannotScale       Reason = "CannotScale"
	ReasonCannotStart       Reason = "CannotStart"
	ReasonDisconnected      Reason = "Disconnected"
	ReasonDiskFull          Reason = "DiskFull"
	ReasonEtcdDamaged       Reason = "EtcdDamaged"
	ReasonEtcdFull          Reason = "EtcdFull"
	ReasonEtcdNotReady      Reason = "EtcdNotReady"
	ReasonFailed            Reason = "Failed"
	ReasonHalted            Reason = "Halted"
	ReasonImpaired          Reason = "Impaired"
	ReasonMissingRights     Reason = "MissingRights"
	ReasonNameTaken         Reason = "NameTaken"
	ReasonNoAnswer          Reason = "NoAnswer"
	ReasonNoRoom            Reason = "NoRoom"
	ReasonProgramFails      Reason = "ProgramFails"
	ReasonRefused           Reason = "Refused"
	ReasonUpgradeFailed     Reason = "UpgradeFailed"
	ReasonUpgradeRefused    Reason = "UpgradeRefused"
	// ReasonCannotRemove is that of a local machine whose processes or files cannot be deleted, or of such a backup.
	ReasonCannotRemove Reason = "CannotRemove"
	// ReasonDataLost is why a Cluster whose etcd or machine has lost its files is Stalled.
	ReasonDataLost Reason = "DataLost"
	// ReasonDataUnreadable is why a Backup failed, if the cluster's data is at fault and not the store.
	ReasonDataUnreadable Reason = "DataUnreadable"
	// ReasonDegraded is why a Cluster that works, with fewer replicas than it should have, is not Ready.
	ReasonDegraded Reason = "Degraded"
	// ReasonHoldsVolumes is why a node that is to be removed waits for consent.
	ReasonHoldsVolumes Reason = "HoldsVolumes"
	// ReasonNotAdmitted is that of a local machine that was given up.
	ReasonNotAdmitted Reason = "NotAdmitted"
)

// The reasons of conditions that are Unknown.
const (
	ReasonServiceDown     Reason = "ServiceDown"
	ReasonServiceStarting Reason = "ServiceStarting"
)

// InProgress reports whether a condition that is not true waits for something that normally happens by itself.
// Every other reason is a failure, so that a new one is never shown as progress by mistake.
func (r Reason) InProgress() bool {
	switch r {
	case ReasonAPIServerStarting, ReasonApplying, ReasonCopying, ReasonDeleting, ReasonEtcdRecovering, ReasonFetching, ReasonInUse,
		ReasonNeverConnected, ReasonNoGateway, ReasonNoNode, ReasonNoPod, ReasonNotReady, ReasonNotTried, ReasonRemoving,
		ReasonReplacing, ReasonRestarting, ReasonStarting, ReasonStopping, ReasonWaiting:
		return true
	}
	return OperationType(r).Phase() != PhaseNotReady // An operation gives its type as the reason.
}
