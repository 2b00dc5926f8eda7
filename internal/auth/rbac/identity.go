package rbac

import (
	"strings"

	"github.com/wetdock/wetdock/internal/wire/users"
)

// Requests that the management proxy passes on come from one of these two users, with a role's Group.
const (
	OperatorUser = "wetdock:operator"
	PersonUser   = "wetdock:person"
	// CallerExtra holds the caller's own name, for the host cluster's audit log. It gives no right.
	CallerExtra = "wetdock.io/caller"
)

// subjectPrefix keeps a person and a host cluster's user of the same name from each other's rights.
const subjectPrefix = "wetdock:user:"

// Operator is the role that the operator has in each project of an installation. It cannot be granted.
const Operator users.Role = "operator"

// ProxyRoles are the roles in which the management proxy acts. Each project binds their groups.
var ProxyRoles = append([]users.Role{Operator}, users.Roles...)

// Group stands for a role in a host cluster.
func Group(role users.Role) string { return "wetdock:role:" + string(role) }

// Identity is whom the management proxy acts as, in a role.
func Identity(role users.Role) users.Person {
	if role == Operator {
		return users.Person{Name: OperatorUser, Groups: []string{Group(role)}}
	}
	return users.Person{Name: PersonUser, Groups: []string{Group(role)}}
}

// Subject is how a host cluster's RoleBindings and reviews name someone. Its own ServiceAccounts keep their names, which no person can have.
func Subject(who users.Person) users.Person {
	switch {
	case who.IsOperator():
		return Identity(Operator)
	case strings.HasPrefix(who.Name, "system:serviceaccount:"):
		return who
	}
	return users.Person{Name: subjectPrefix + who.Name}
}

// NameOf is the person whom a RoleBinding's user stands for, in either kind of management API.
func NameOf(user string) string { return strings.TrimPrefix(user, subjectPrefix) }
