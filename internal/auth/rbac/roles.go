package rbac

import (
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// rights lists what each role adds to the roles below it. A subresource that the API does not serve represents
// routes of the service's endpoint. isolation.yaml restricts what may be written.
var rights = []struct {
	least                   users.Role
	group, verbs, resources string
}{
	{users.Viewer, wetdockGroup, "get list watch", "clusters nodepools machines loadbalancers firewallrules backups volumes"},
	{users.Viewer, wetdockGroup, "get", "clusters/status clusters/scale clusters/logs clusters/metrics clusters/contents"},
	{users.Viewer, wetdockGroup, "list", "clusters/loadbalancers projects/members projects/pools"},
	{users.Viewer, "", "get", "namespaces"},
	{users.Viewer, "", "get list watch", "events"},
	{users.Viewer, "events.k8s.io", "get list watch", "events"},

	{users.Member, wetdockGroup, "create update patch delete", "clusters firewallrules"},
	{users.Member, wetdockGroup, "update patch", "clusters/scale"},
	{users.Member, wetdockGroup, "update", "clusters/contents projects/secrets"},
	{users.Member, wetdockGroup, "create", "clusters/operations clusters/images"},
	{users.Member, wetdockGroup, "create list delete", "clusters/tokens"},
	{users.Member, wetdockGroup, "delete", "machines clusters/nodes volumes"},
	{users.Member, wetdockGroup, "create delete", "backups"},
	// Members cannot patch, because a patch can copy a Secret's data to a field that an error message quotes.
	{users.Member, "", "create update delete", "secrets"},

	{users.Admin, "", "get list watch patch", "secrets"},
	{users.Admin, wetdockGroup, "update delete", "projects/members"},
	{users.Admin, wetdockGroup, "create", "projects/tokens"},
	{users.Admin, wetdockGroup, "get", "projects/audit clusters/audit"},
}

var wetdockGroup = v1.GroupVersion.Group

// Rules are what a role may do in its project.
func Rules(role users.Role) (rules []rbacv1.PolicyRule) {
	for _, right := range rights {
		if role.Covers(right.least) {
			rules = append(rules, rule(right.group, right.verbs, right.resources))
		}
	}
	return rules
}

// DistinguishingPermission returns a permission that a role has and the role below it lacks.
func DistinguishingPermission(role users.Role) authorizationv1.ResourceAttributes {
	return map[users.Role]authorizationv1.ResourceAttributes{
		users.Viewer: {Group: wetdockGroup, Verb: "list", Resource: "clusters"},
		users.Member: {Group: wetdockGroup, Verb: "create", Resource: "clusters"},
		users.Admin:  {Group: wetdockGroup, Verb: "update", Resource: "projects", Subresource: "members"},
	}[role]
}

func rule(group, verbs, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		APIGroups: []string{group}, Verbs: strings.Fields(verbs), Resources: strings.Fields(resources), ResourceNames: names,
	}
}

func clusterRole(name string, rules []rbacv1.PolicyRule) *rbacv1.ClusterRole {
	return &rbacv1.ClusterRole{TypeMeta: kind("ClusterRole"), ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}
}

func kind(name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: name}
}
