package rbac

import (
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// rights are what each role adds to those below it. A subresource that the API does not serve stands for
// routes of the service's endpoint. walls.yaml narrows what may be written.
var rights = []struct {
	least                   users.Role
	group, verbs, resources string
}{
	{users.Viewer, ours, "get list watch", "clusters machines loadbalancers firewallrules backups volumes"},
	{users.Viewer, ours, "get", "clusters/status clusters/scale clusters/logs clusters/metrics clusters/contents"},
	{users.Viewer, ours, "list", "clusters/loadbalancers projects/members projects/pools"},
	{users.Viewer, "", "get", "namespaces"},
	{users.Viewer, "", "get list watch", "events"},
	{users.Viewer, "events.k8s.io", "get list watch", "events"},

	{users.Member, ours, "create update patch delete", "clusters firewallrules"},
	{users.Member, ours, "update patch", "clusters/scale"},
	{users.Member, ours, "update", "clusters/contents projects/secrets"},
	{users.Member, ours, "create", "clusters/operations clusters/images"},
	{users.Member, ours, "create list delete", "clusters/tokens"},
	{users.Member, ours, "delete", "machines clusters/nodes volumes"},
	{users.Member, ours, "create delete", "backups"},
	// Not patch: it can copy a Secret's data to where the message of a refusal quotes it.
	{users.Member, "", "create update delete", "secrets"},

	{users.Admin, "", "get list watch patch", "secrets"},
	{users.Admin, ours, "update delete", "projects/members"},
	{users.Admin, ours, "create", "projects/tokens"},
	{users.Admin, ours, "get", "projects/audit clusters/audit"},
}

var ours = v1.GroupVersion.Group

// Rules are what a role may do in its project.
func Rules(role users.Role) (rules []rbacv1.PolicyRule) {
	for _, right := range rights {
		if role.Covers(right.least) {
			rules = append(rules, rule(right.group, right.verbs, right.resources))
		}
	}
	return rules
}

// Mark is a right that tells a role from the one below it.
func Mark(role users.Role) authorizationv1.ResourceAttributes {
	return map[users.Role]authorizationv1.ResourceAttributes{
		users.Viewer: {Group: ours, Verb: "list", Resource: "clusters"},
		users.Member: {Group: ours, Verb: "create", Resource: "clusters"},
		users.Admin:  {Group: ours, Verb: "update", Resource: "projects", Subresource: "members"},
	}[role]
}

func rule(group, verbs, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Verbs: strings.Fields(verbs), Resources: strings.Fields(resources), ResourceNames: names}
}

func clusterRole(name string, rules []rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
}

func kind(name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: name}
}
