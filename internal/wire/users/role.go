package users

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Role is what a user may do in a project.
type Role string

// The roles.
const (
	Viewer Role = "viewer"
	Member Role = "member"
	Admin  Role = "admin"
)

// Roles are in ascending order: each role may do everything that the earlier ones may.
var Roles = []Role{Viewer, Member, Admin}

// Covers reports whether r may do all that other may.
func (r Role) Covers(other Role) bool { return slices.Index(Roles, r) >= slices.Index(Roles, other) }

// ClusterRole names the role in the management API.
func (r Role) ClusterRole() string { return "wetdock:" + string(r) }

// IsOperator reports whether the user may do everything, in every project.
func (u User) IsOperator() bool { return slices.Contains(u.Groups, "system:masters") }

const (
	maxName     = 200
	robotPrefix = "wetdock:token:"
)

// Robot returns the user name of a project's CI token. No human user can have such a name.
func Robot(project, name string) string { return robotPrefix + project + ":" + name }

// IsRobot reports whether a name has the form that Robot returns.
func IsRobot(name string) bool { return strings.HasPrefix(name, robotPrefix) }

// CheckName returns an error if name is not a valid user name. Names are compared as typed, as RBAC does.
func CheckName(name string) error {
	for _, prefix := range []string{"system:", "wetdock:"} {
		if strings.HasPrefix(strings.ToLower(name), prefix) {
			return fmt.Errorf("%.80q cannot be a user name: names that start with %s are reserved for Kubernetes and wetdock", name, prefix)
		}
	}
	switch {
	case len(name) > maxName:
		return fmt.Errorf("a user name has at most %d bytes", maxName)
	case !utf8.ValidString(name) || name != strings.TrimSpace(name) ||
		strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("%.80q cannot be a user name: it has a space at one end, or an invisible character", name)
	case !strings.ContainsFunc(name, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
		return errors.New("a user name needs a letter or a digit; write it like ada@example.com")
	}
	return nil
}
