package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/users"
)

var serviceSubject = rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: installation.Namespace, Name: installation.ServiceAccount}

// RulesIn returns the most that the management proxy forwards for a role in a namespace. An empty namespace means the cluster scope.
func RulesIn(namespace string, role users.Role) []rbacv1.PolicyRule {
	switch {
	case role == Operator:
		return append(operatorEverywhere(), operatorIn(namespace)...)
	case role == "" || namespace == "" || namespace == v1.DefaultProject || namespace == installation.Namespace:
		return nil
	}
	return Rules(role)
}

func operatorEverywhere() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(wetdockGroup, "*", "*"),
		rule("apiextensions.k8s.io", "get list watch", "customresourcedefinitions"), // Terraform reads them.
	}
}

func operatorIn(namespace string) []rbacv1.PolicyRule {
	switch namespace {
	case "":
		return nil
	case installation.Namespace:
		return []rbacv1.PolicyRule{rule("", "get list watch delete deletecollection", "secrets")}
	case v1.DefaultProject: // The proxy restricts these to wetdock's own objects.
		return []rbacv1.PolicyRule{
			rule("", "get list watch create update patch delete deletecollection", "secrets"),
			rule("", "list watch", "events"), rule("", "get patch", "namespaces"),
		}
	}
	return operatorInProject()
}

func operatorInProject() []rbacv1.PolicyRule {
	return append(Rules(users.Admin),
		rule("", "deletecollection", "secrets"),
		rule("", "patch", "namespaces"),
		rule("", "get list watch", "resourcequotas"),
		rule(rbacv1.GroupName, "get list watch create update patch delete", "rolebindings"))
}

// ProxyBinding lets the management proxy act with a role in a project. The operator's binding also names the
// service, so that the service needs no access to the Secrets of the whole host cluster.
func ProxyBinding(project string, role users.Role) *rbacv1.RoleBinding {
	subjects := group(role)
	if role == Operator {
		subjects = append(subjects, serviceSubject)
	}
	return &rbacv1.RoleBinding{
		TypeMeta: kind("RoleBinding"), ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: "wetdock:proxy:" + string(role)},
		RoleRef: roleRef("ClusterRole", role.ClusterRole()), Subjects: subjects,
	}
}

// serviceRules returns the rights that the service needs for projects, users and the management proxy.
// host.yaml limits where it may write.
func serviceRules() []rbacv1.PolicyRule {
	var groups, roles []string
	for _, role := range ProxyRoles {
		groups = append(groups, Group(role))
		roles = append(roles, role.ClusterRole())
	}
	return []rbacv1.PolicyRule{
		rule("", "impersonate", "users", OperatorUser, ProjectUser),
		rule("", "impersonate", "groups", groups...),
		rule("authentication.k8s.io", "impersonate", "userextras/"+CallerExtra),
		rule("authentication.k8s.io", "create", "tokenreviews"),
		rule("authorization.k8s.io", "create", "subjectaccessreviews"),
		rule(rbacv1.GroupName, "bind", "clusterroles", roles...),
		rule(rbacv1.GroupName, "get list watch create update delete deletecollection", "rolebindings"),
		rule("", "get list watch create update delete", "namespaces"),
		rule("", "get list watch create", "resourcequotas"),
		rule("", "update", "resourcequotas/status"),
		rule(wetdockGroup, "get list watch create update", "projects"),
		rule(wetdockGroup, "update", "projects/status"),
	}
}

func hostRoles() []runtime.Object {
	const everywhere, access = "wetdock:operator:everywhere", "wetdock:service:projects"
	all := []runtime.Object{
		clusterRole(Operator.ClusterRole(), operatorInProject()),
		clusterRole(everywhere, operatorEverywhere()),
		clusterBinding(everywhere, group(Operator)...),
		clusterRole(access, serviceRules()),
		clusterBinding(access, serviceSubject),
	}
	for _, namespace := range []string{installation.Namespace, v1.DefaultProject} {
		name := metav1.ObjectMeta{Namespace: namespace, Name: Operator.ClusterRole()}
		all = append(all,
			&rbacv1.Role{TypeMeta: kind("Role"), ObjectMeta: name, Rules: operatorIn(namespace)},
			&rbacv1.RoleBinding{
				TypeMeta: kind("RoleBinding"), ObjectMeta: name, RoleRef: roleRef("Role", name.Name),
				Subjects: append(group(Operator), serviceSubject),
			})
	}
	return all
}

func clusterBinding(role string, subjects ...rbacv1.Subject) *rbacv1.ClusterRoleBinding {
	return &rbacv1.ClusterRoleBinding{
		TypeMeta: kind("ClusterRoleBinding"), ObjectMeta: metav1.ObjectMeta{Name: role},
		RoleRef: roleRef("ClusterRole", role), Subjects: subjects,
	}
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

func group(role users.Role) []rbacv1.Subject {
	return []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.GroupKind, Name: Group(role)}}
}
