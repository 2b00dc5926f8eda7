// Package userapi holds the routes and messages of the service's endpoint that the command line and the console use.
package userapi

import (
	"time"
)

// Routes of the service's endpoint for users. The caller is authenticated by the certificate in the management
// kubeconfig, and authorised by SubjectAccessReview.
const (
	// RouteVersion answers with a ServiceInfo once the service is ready.
	RouteVersion = "GET /v1/version"
	// RouteCheck takes a Cluster, fetches its Kubernetes version, checks it against the host, and changes nothing else.
	// It answers with one CheckEvent per line.
	RouteCheck = "POST /v1/projects/{project}/check"
	// RouteLogs answers with text. Its query takes component, node, lines and follow.
	RouteLogs = "GET /v1/projects/{project}/clusters/{cluster}/logs"
	// RouteMetrics answers with the Prometheus metrics of the gateway and the load balancers or, with the query node, an agent's.
	RouteMetrics = "GET /v1/projects/{project}/clusters/{cluster}/metrics"
	// RouteBalancers answers with a LoadBalancerList whose live parts are filled in. Its query takes cluster.
	RouteBalancers = "GET /v1/projects/{project}/loadbalancers"
	// RouteLoadImage takes an archive, and answers with the API's Image.
	RouteLoadImage = "POST /v1/projects/{project}/clusters/{cluster}/images"
	// RouteCreateToken takes a TokenRequest, and answers with a TokenInfo.
	RouteCreateToken = "POST /v1/projects/{project}/clusters/{cluster}/tokens"
	// RouteListTokens answers with a TokenList.
	RouteListTokens = "GET /v1/projects/{project}/clusters/{cluster}/tokens"
	// RouteRevokeToken answers with no body.
	RouteRevokeToken = "DELETE /v1/projects/{project}/clusters/{cluster}/tokens/{id}"
	// RouteGC removes what has no owner, and answers with a Garbage. With the query dry-run it only reports. With the
	// query all it also removes data that the management API has never known.
	RouteGC = "POST /v1/gc"
	// RouteServiceMetrics answers with the service's own Prometheus metrics.
	RouteServiceMetrics = "GET /metrics"
)

// ServiceInfo describes a running service.
type ServiceInfo struct {
	ID      string `json:"id"`
	Version string `json:"version"`
	// Installation reports whether the service runs on Kubernetes.
	Installation bool `json:"installation,omitempty"`
	// ManagementAPI is zero for an installation, which uses the API server of its host cluster.
	ManagementAPI ManagementAPI `json:"managementAPI,omitzero"`
}

// CheckEvent is one line of RouteCheck's response. The last line has Version or Error.
type CheckEvent struct {
	Progress string `json:"progress,omitempty"`
	Warning  string `json:"warning,omitempty"`
	Version  string `json:"version,omitempty"`
	Error    string `json:"error,omitempty"`
	// Loss comes with Version, and names the data that the spec would destroy.
	Loss string `json:"loss,omitempty"`
	// Volumes come with Loss. They are the names that the Cluster's annotation must list to accept the loss.
	Volumes []string `json:"volumes,omitempty"`
}

// Garbage lists the resources that are marked as a service's but have no owner.
type Garbage struct {
	Items []Orphan `json:"items"`
}

// Orphan is one piece of Garbage.
type Orphan struct {
	Kind string `json:"kind"` // such as process, cgroup, link, mount, directory or secret
	Name string `json:"name"`
	// Owner is what the resource was created for, such as "cluster abcdefghij".
	Owner string `json:"owner"`
	// Doubtful marks data that may be unknown to the management API only because that was restored from an older copy.
	Doubtful bool `json:"doubtful,omitempty"`
	Removed  bool `json:"removed"`
	// Error says why the resource could not be removed.
	Error string `json:"error,omitempty"`
}

// The limits on a join token's lifetime.
const (
	DefaultTokenTTL = time.Hour
	MaxTokenTTL     = 30 * 24 * time.Hour
)

// TokenRequest asks for a token with which machines join.
type TokenRequest struct {
	TTL       time.Duration `json:"ttl"`
	CloudInit bool          `json:"cloudInit,omitempty"`
}

// TokenInfo describes a token. Token, CloudInit and Warnings are returned only once, when the token is created.
type TokenInfo struct {
	ID        string    `json:"id"`
	Expires   time.Time `json:"expires"`
	Token     string    `json:"token,omitempty"`
	CloudInit string    `json:"cloudInit,omitempty"`
	Warnings  []string  `json:"warnings,omitempty"`
}

// TokenList holds a cluster's live tokens.
type TokenList struct {
	Items []TokenInfo `json:"items"`
}
