package wire

import (
	"crypto/rand"
	"strings"
)

const idLength = 10

// NewID makes the random id of a service, plane, machine or token.
func NewID() string { return strings.ToLower(rand.Text()[:idLength]) }

// IsID tells whether s has the form of an id, and so is safe in a path, a link name or a rule.
func IsID(s string) bool {
	return len(s) == idLength && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz234567") == ""
}
