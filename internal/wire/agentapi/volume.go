package agentapi

// RouteListVolumes is a route of an agent, and answers with a VolumeList.
const RouteListVolumes = "GET /v1/volumes"

// VolumeList names the volumes' directories on a machine.
type VolumeList struct {
	Names []string `json:"names"`
}

// Cleanup asks a joined machine to restore its state from before the join. The machine keeps every volume that is not in EraseVolumes.
type Cleanup struct {
	MachineID    string   `json:"machineID"`
	EraseVolumes []string `json:"eraseVolumes,omitempty"`
}
