// Package validate checks names, counts, versions and address ranges before a command contacts the service.
package validate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/wire/users"
)

const (
	MaxClusterName = 40
	MaxName        = 63
	maxNodes       = 64
	MaxJoinedNodes = 1000
)

// Name rejects the names that the API would reject. It needs no service, so it can run before one is started.
func Name(what, name string, limit int) error {
	valid := func(s string) bool { return len(s) <= limit && len(validation.IsDNS1123Label(s)) == 0 }
	if valid(name) {
		return nil
	}
	hint := ""
	if near := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(name), "-"), "-"); valid(near) {
		hint = fmt.Sprintf("; try %q", near)
	}
	return clierr.Usagef("%.80q is not a valid %s name: use 1 to %d lower-case letters, digits and dashes, with no dash at either end%s",
		name, what, limit, hint)
}

// Nodes checks a number of local nodes.
func Nodes(n int32) error {
	if n < 0 || n > maxNodes {
		return fmt.Errorf("must be from 0 to %d, not %d", maxNodes, n)
	}
	return nil
}

// Version checks a Kubernetes version, which may be empty.
func Version(version string) error {
	if version != "" && !regexp.MustCompile(`^v?1\.(3[2-9]|[4-9]\d)(\.\d+)?$`).MatchString(version) {
		return fmt.Errorf("unknown Kubernetes version %q; use 1.32 or newer, written like 1.34 or 1.34.3", version)
	}
	return nil
}

// User checks a user's name.
func User(name string) error {
	if err := users.CheckName(name); err != nil {
		return clierr.Usagef("%v", err)
	}
	return nil
}

// Channel checks the name of a release channel.
func Channel(name string) error {
	if !slices.Contains(v1.Channels(), v1.Channel(name)) {
		return clierr.Usagef("there is no channel %q; use rapid, regular or stable", name)
	}
	return nil
}
