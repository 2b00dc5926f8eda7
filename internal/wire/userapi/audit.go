package userapi

import "time"

// Routes that answer with an AuditLog. Their query takes lines, user and routine.
const (
	// RouteAudit gives a project's part of the service's log, and RouteWholeAudit all of it.
	RouteAudit      = "GET /v1/projects/{project}/audit"
	RouteWholeAudit = "GET /v1/audit"
	// RouteClusterAudit gives the log of a cluster's own API.
	RouteClusterAudit = "GET /v1/projects/{project}/clusters/{cluster}/audit"
)

// The number of entries in one answer.
const (
	DefaultAuditLines = 100
	MaxAuditLines     = 10000
)

// AuditLog lists entries in order of time.
type AuditLog struct {
	Items []AuditEntry `json:"items"`
}

// AuditEntry is one request. It holds nothing from the request or response body.
type AuditEntry struct {
	Time time.Time `json:"time"`
	User string    `json:"user"`
	// By is who impersonated User, if anyone did.
	By       string `json:"by,omitempty"`
	Verb     string `json:"verb"`
	Resource string `json:"resource"`
	// Namespace is the project, in the service's log.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Detail    string `json:"detail,omitempty"`
	// Code is the response's HTTP status.
	Code int `json:"code"`
	// From is the caller's address. Only the service's endpoint knows it.
	From string `json:"from,omitempty"`
}
