package userapi

import (
	"strings"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Routes for projects and their members.
const (
	// RouteProjects answers with the caller's Projects.
	RouteProjects = "GET /v1/projects"
	// RouteMembers answers with a MemberList.
	RouteMembers = "GET /v1/projects/{project}/members"
	// RouteGrant takes a Member, of which only the role is used, and answers once the role is in effect.
	RouteGrant = "PUT /v1/projects/{project}/members/{user}"
	// RouteRevoke answers with no body, once the role is revoked.
	RouteRevoke = "DELETE /v1/projects/{project}/members/{user}"
	// RoutePools answers with an AddressPoolList of the project's pools. It reveals nothing about other projects.
	RoutePools = "GET /v1/projects/{project}/pools"
	// RouteDropNode removes a node without draining it, and answers with no body.
	RouteDropNode = "DELETE /v1/projects/{project}/clusters/{cluster}/nodes/{node}"
	// RouteApplySecret applies a Secret as FileManager on behalf of a member, since members may not read or patch
	// Secrets. It answers with no body. Its query takes dry-run.
	RouteApplySecret = "PUT /v1/projects/{project}/secrets/{secret}"
)

// Field managers.
const (
	// FileManager owns what the file of wetdock up -f sets.
	FileManager = "wetdock-up"
	// FormerManager is the field manager that all commands of the first release used.
	FormerManager = "wetdock"
)

// PolicyReason extracts the reason from an admission policy's denial, without the policy's name. It returns "" for any other message.
func PolicyReason(message string) string {
	_, why, _ := strings.Cut(message, " denied request: ")
	return why
}

// Projects lists the projects in which a user has a role. The operator is an admin of all projects.
type Projects struct {
	User     string        `json:"user"`
	Operator bool          `json:"operator"`
	Items    []ProjectInfo `json:"items"`
}

// ProjectInfo is a project as one user sees it.
type ProjectInfo struct {
	v1.Project `json:",inline"`
	Role       users.Role `json:"role"`
	Used       Usage      `json:"used"`
}

// Usage is what counts against a quota.
type Usage struct {
	Clusters          int32 `json:"clusters"`
	LocalNodes        int32 `json:"localNodes"`
	ExternalAddresses int32 `json:"externalAddresses"`
	BackupSpace       int64 `json:"backupSpace"` // in bytes
	ImageSpace        int64 `json:"imageSpace"`  // in bytes
}

// Member is someone with a role in a project.
type Member struct {
	User string     `json:"user"`
	Role users.Role `json:"role"`
	// GrantedBy is empty for a RoleBinding that wetdock did not create.
	GrantedBy string `json:"grantedBy,omitempty"`
}

// MemberList is sorted by name.
type MemberList struct {
	Items []Member `json:"items"`
}
