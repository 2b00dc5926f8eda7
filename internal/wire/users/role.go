package users

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Role is what a person may do in a project.
type Role string

// The roles.
const (
	Viewer Role = "viewer"
	Member Role = "member"
	Admin  Role = "admin"
)

// Roles are in order: each may do all that those before it may.
var Roles = []Role{Viewer, Member, Admin}

// Covers tells whether r may do all that other may.
func (r Role) Covers(other Role) bool { return slices.Index(Roles, r) >= slices.Index(Roles, other) }

// ClusterRole names the role in the management API.
func (r Role) ClusterRole() string { return "wetdock:" + string(r) }

// IsOperator tells whether the person may do everything, in every project.
func (p Person) IsOperator() bool { return slices.Contains(p.Groups, "system:masters") }

const (
	maxName     = 200
	robotPrefix = "wetdock:token:"
)

// Robot is the name under which a project's token for CI acts. No person can have it.
func Robot(project, name string) string { return robotPrefix + project + ":" + name }

// IsRobot tells whether a name is one of Robot's.
func IsRobot(name string) bool { return strings.HasPrefix(name, robotPrefix) }

// CheckName tells why a text cannot be a person's name. Names are compared as typed, as RBAC does.
func CheckName(name string) error {
	for _, prefix := range []string{"system:", "wetdock:"} {
		if strings.HasPrefix(strings.ToLower(name), prefix) {
			return fmt.Errorf("%.80q cannot be a person: names that start with %s are kept for Kubernetes and wetdock", name, prefix)
		}
	}
	switch {
	case len(name) > maxName:
		return fmt.Errorf("a person's name has at most %d bytes", maxName)
	case !utf8.ValidString(name) || name != strings.TrimSpace(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return fmt.Errorf("%.80q cannot be a person: it has a space at one end, or an invisible character", name)
	case !strings.ContainsFunc(name, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }):
		return errors.New("a person's name needs a letter or a digit; write it like ada@example.com")
	}
	return nil
}
