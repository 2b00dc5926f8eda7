// Package randomid generates and validates the ids of services, control planes, machines and tokens.
package randomid

import (
	"crypto/rand"
	"strings"
)

const idLength = 10

// New returns a random id for a service, plane, machine or token.
func New() string { return strings.ToLower(rand.Text()[:idLength]) }

// Valid reports whether s has the form of an id, and so is safe in a path, a link name or a rule.
func Valid(s string) bool {
	return len(s) == idLength && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz234567") == ""
}
