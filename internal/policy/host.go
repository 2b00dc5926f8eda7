package policy

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/people"
)

// A host cluster knows the callers of the management proxy only by these two names and by a role's Group.
// So nobody gains from being named like one of its users.
const (
	OperatorUser = "wetdock:operator"
	PersonUser   = "wetdock:person"
	// CallerExtra holds the caller's own name, for the host cluster's audit log. It gives no right.
	CallerExtra = "wetdock.io/caller"
)

// Operator is the role that the operator has in each project of an installation. It cannot be granted.
const Operator people.Role = "operator"

// ProxyRoles are the roles in which the management proxy acts. Each project binds their groups.
var ProxyRoles = append([]people.Role{Operator}, people.Roles...)

// Group stands for a role in a host cluster.
func Group(role people.Role) string { return "wetdock:role:" + string(role) }

// OperatorEverywhere is what the operator may do in all of a host cluster.
func OperatorEverywhere() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(ours, "*", "*"),
		rule("apiextensions.k8s.io", "get list watch", "customresourcedefinitions"), // Terraform reads them.
	}
}

// OperatorInProject is what the operator may also do in a project.
func OperatorInProject() []rbacv1.PolicyRule {
	return append(Rules(people.Admin),
		rule("", "deletecollection", "secrets"),
		rule("", "get list watch", "resourcequotas"),
		rule(rbacv1.GroupName, "get list watch create update patch delete", "rolebindings"))
}

// OperatorInSystem is what the operator may also do in the service's own namespace.
func OperatorInSystem() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("", "get list watch delete deletecollection", "secrets")}
}

// serviceSubject is the service in a host cluster.
var serviceSubject = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: installation.Namespace, Name: installation.ServiceAccount}

// ProxyBinding lets the management proxy act in a role in a project.
// The operator's also names the service, which thus needs no right to the Secrets of the whole host cluster.
func ProxyBinding(project string, role people.Role) *rbacv1.RoleBinding {
	subjects := group(role)
	if role == Operator {
		subjects = append(subjects, serviceSubject)
	}
	return &rbacv1.RoleBinding{
		TypeMeta: kind("RoleBinding"), ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: "wetdock:proxy:" + string(role)},
		RoleRef: roleRef("ClusterRole", role.ClusterRole()), Subjects: subjects,
	}
}

// serviceRules are what the service needs for projects, people and the management proxy. host.yaml says where it may write.
func serviceRules() []rbacv1.PolicyRule {
	var groups, roles []string
	for _, role := range ProxyRoles {
		groups, roles = append(groups, Group(role)), append(roles, role.ClusterRole())
	}
	return []rbacv1.PolicyRule{
		rule("", "impersonate", "users", OperatorUser, PersonUser),
		rule("", "impersonate", "groups", groups...),
		rule("authentication.k8s.io", "impersonate", "userextras/"+CallerExtra),
		rule("authentication.k8s.io", "create", "tokenreviews"),
		rule("authorization.k8s.io", "create", "subjectaccessreviews"),
		rule(rbacv1.GroupName, "bind", "clusterroles", roles...),
		rule(rbacv1.GroupName, "get list watch create update delete deletecollection", "rolebindings"),
		rule("", "get list watch create update delete", "namespaces"),
		rule("", "get list watch create", "resourcequotas"),
		rule("", "update", "resourcequotas/status"),
		rule(ours, "get list watch create update", "projects"),
		rule(ours, "update", "projects/status"),
	}
}

func hostRoles() []runtime.Object {
	const everywhere, access = "wetdock:operator:everywhere", "wetdock:service:projects"
	system := metav1.ObjectMeta{Namespace: installation.Namespace, Name: "wetdock:operator:system"}
	return []runtime.Object{
		clusterRole(Operator.ClusterRole(), OperatorInProject()),
		ProxyBinding(v1.DefaultProject, Operator),
		clusterRole(everywhere, OperatorEverywhere()),
		clusterBinding(everywhere, group(Operator)...),
		&rbacv1.Role{TypeMeta: kind("Role"), ObjectMeta: system, Rules: OperatorInSystem()},
		&rbacv1.RoleBinding{TypeMeta: kind("RoleBinding"), ObjectMeta: system, RoleRef: roleRef("Role", system.Name), Subjects: group(Operator)},
		clusterRole(access, serviceRules()),
		clusterBinding(access, serviceSubject),
	}
}

func clusterBinding(role string, subjects ...rbacv1.Subject) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: metav1.ObjectMeta{Name: role}, RoleRef: roleRef("ClusterRole", role), Subjects: subjects,
	}
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

func group(role people.Role) []rbacv1.Subject {
	return []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: Group(role)}}
}
