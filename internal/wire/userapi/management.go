package userapi

// OperatorUser is the name in the operator's client certificate.
const OperatorUser = "wetdock:admin"

// ManagementAPI describes the Kubernetes API server that a service on one host runs for its own objects.
type ManagementAPI struct {
	Version string `json:"version"`
	// UpgradingTo is the version that is being started.
	UpgradingTo string `json:"upgradingTo,omitempty"`
	// FailedUpgrade is the version that the last attempt did not reach. The service's log has the cause.
	FailedUpgrade string `json:"failedUpgrade,omitempty"`
}
