package userapi

// RouteVersions answers with a Versions. It needs the right to list the project's clusters.
const RouteVersions = "GET /v1/projects/{project}/versions"

// Versions are the Kubernetes versions that a service can supply, oldest first.
type Versions struct {
	Items []Version `json:"items"`
}

// Version is the newest patch of one minor.
type Version struct {
	Version string `json:"version"`
	// Channels are the release channels that point to this version.
	Channels []string `json:"channels,omitempty"`
}
