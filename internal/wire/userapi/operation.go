package userapi

// RouteOperate takes an OperationRequest, checks it, records it in the Cluster's status, and answers with a Plan.
// It needs the right to create clusters/operations.
const RouteOperate = "POST /v1/projects/{project}/clusters/{cluster}/operations"

// OperationRequest asks for an operation on a cluster.
type OperationRequest struct {
	// Type is one of the API's OperationTypes.
	Type string `json:"type"`
	// DryRun only checks.
	DryRun bool `json:"dryRun,omitempty"`

	// Version and Ignore apply to an upgrade.
	Version string   `json:"version,omitempty"`
	Ignore  []string `json:"ignore,omitempty"`
	// Hurried applies to a rotation or a stop.
	Hurried bool `json:"hurried,omitempty"`
	// Backup applies to a restore.
	Backup string `json:"backup,omitempty"`
}

// Plan is what an operation does, and what was checked.
type Plan struct {
	// Serial is the operation's serial number in the Cluster's status. It is 0 if no operation was recorded.
	Serial  int64    `json:"serial,omitempty"`
	Summary string   `json:"summary"`
	Steps   []string `json:"steps,omitempty"`
	Checks  []Check  `json:"checks,omitempty"`
}

// Check is the result of one check.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Ignored reports that the check failed and was overridden.
	Ignored bool   `json:"ignored,omitempty"`
	Message string `json:"message"`
}

// Blocks reports whether the check prevents the operation.
func (c Check) Blocks() bool { return !c.Passed && !c.Ignored }
