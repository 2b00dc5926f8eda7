package rbac

import (
	"strings"

	"github.com/wetdock/wetdock/internal/wire/users"
)

// The management proxy forwards requests as one of these two users, with a role's Group.
const (
	OperatorUser = "wetdock:operator"
	ProjectUser  = "wetdock:person"
	// CallerExtra holds the caller's own name, for the host cluster's audit log. It grants no rights.
	CallerExtra = "wetdock.io/caller"
)

// subjectPrefix keeps a wetdock user and a host cluster's user with the same name from sharing rights.
const subjectPrefix = "wetdock:user:"

// Operator is the role that the operator has in each project of an installation. It cannot be granted.
const Operator users.Role = "operator"

// ProxyRoles are the roles in which the management proxy acts. Each project binds their groups.
var ProxyRoles = append([]users.Role{Operator}, users.Roles...)

// Group returns the group that represents a role in a host cluster.
func Group(role users.Role) string { return "wetdock:role:" + string(role) }

// Identity returns the user that the management proxy impersonates for a role.
func Identity(role users.Role) users.User {
	if role == Operator {
		return users.User{Name: OperatorUser, Groups: []string{Group(role)}}
	}
	return users.User{Name: ProjectUser, Groups: []string{Group(role)}}
}

// Subject returns a user's name in a host cluster's RoleBindings and reviews. The host cluster's
// ServiceAccounts keep their names, which no wetdock user can have.
func Subject(who users.User) users.User {
	switch {
	case who.IsOperator():
		return Identity(Operator)
	case strings.HasPrefix(who.Name, "system:serviceaccount:"):
		return who
	}
	return users.User{Name: subjectPrefix + who.Name}
}

// NameOf returns the wetdock user name for a RoleBinding's user, in either kind of management API.
func NameOf(user string) string { return strings.TrimPrefix(user, subjectPrefix) }
