package service

import (
	"strings"

	rbacv1 "k8s.io/client-go/applyconfigurations/rbac/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/people"
)

// rights are what each role adds to those below it. A subresource that the API does not serve stands for
// routes of the service's endpoint. walls.yaml narrows what may be written.
var rights = []struct {
	least                   people.Role
	group, verbs, resources string
}{
	{people.Viewer, ours, "get list watch", "clusters machines loadbalancers firewallrules backups"},
	{people.Viewer, ours, "get", "clusters/status clusters/scale clusters/logs clusters/metrics clusters/contents"},
	{people.Viewer, ours, "list", "clusters/loadbalancers projects/members projects/pools"},
	{people.Viewer, "", "get", "namespaces"},
	{people.Viewer, "", "get list watch", "events"},
	{people.Viewer, "events.k8s.io", "get list watch", "events"},

	{people.Member, ours, "create update patch delete", "clusters firewallrules"},
	{people.Member, ours, "update patch", "clusters/scale"},
	{people.Member, ours, "update", "clusters/contents"},
	{people.Member, ours, "create", "clusters/operations clusters/images"},
	{people.Member, ours, "create list delete", "clusters/tokens"},
	{people.Member, ours, "delete", "machines clusters/nodes"},
	{people.Member, ours, "create delete", "backups"},
	// Not patch: it can copy a Secret's data to where the message of a refusal quotes it.
	{people.Member, "", "create update delete", "secrets"},

	{people.Admin, "", "get list watch patch", "secrets"},
	{people.Admin, ours, "update delete", "projects/members"},
	{people.Admin, ours, "create", "projects/tokens"},
	{people.Admin, ours, "get", "projects/audit clusters/audit"},
}

var ours = v1.GroupVersion.Group

func clusterRole(role people.Role) *rbacv1.ClusterRoleApplyConfiguration {
	r := rbacv1.ClusterRole(role.ClusterRole())
	for _, right := range rights {
		if role.Covers(right.least) {
			r.WithRules(rbacv1.PolicyRule().WithAPIGroups(right.group).WithVerbs(strings.Fields(right.verbs)...).WithResources(strings.Fields(right.resources)...))
		}
	}
	return r
}
