package agentapi

// RouteListVolumes is a route of an agent, and answers with a VolumeList.
const RouteListVolumes = "GET /v1/volumes"

// VolumeList names the volumes' directories on a machine.
type VolumeList struct {
	Names []string `json:"names"`
}

// Cleanup orders a joined machine to put itself back as it was, and to keep every volume that it does not name.
type Cleanup struct {
	MachineID    string   `json:"machineID"`
	EraseVolumes []string `json:"eraseVolumes,omitempty"`
}
