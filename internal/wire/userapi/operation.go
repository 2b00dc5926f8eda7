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

	// Version and Ignore are an upgrade's.
	Version string   `json:"version,omitempty"`
	Ignore  []string `json:"ignore,omitempty"`
	// Hurried is a rotation's or a stop's.
	Hurried bool `json:"hurried,omitempty"`
	// Backup is a restore's.
	Backup string `json:"backup,omitempty"`
}

// Plan is what an operation does, and what was checked.
type Plan struct {
	// Serial is that of the operation in the Cluster's status. It is 0 if none was recorded.
	Serial  int64    `json:"serial,omitempty"`
	Summary string   `json:"summary"`
	Steps   []string `json:"steps,omitempty"`
	Checks  []Check  `json:"checks,omitempty"`
}

// Check is the result of one check.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Ignored tells that it failed and was overridden.
	Ignored bool   `json:"ignored,omitempty"`
	Message string `json:"message"`
}

// Blocks tells whether the check stands in the way.
func (c Check) Blocks() bool { return !c.Passed && !c.Ignored }
