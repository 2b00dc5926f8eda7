package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	maxClusterName = 40
	maxLabel       = 63
	maxNodes       = 64
	maxJoinedNodes = 1000
	defaultTimeout = 10 * time.Minute
)

// checkName refuses what the API would, but without a service, and so before one is started.
func checkName(what, name string, limit int) error {
	valid := func(s string) bool { return len(s) <= limit && len(validation.IsDNS1123Label(s)) == 0 }
	if valid(name) {
		return nil
	}
	hint := ""
	if near := strings.Trim(regexp.MustCompile(`[^a-z0-9]+`).ReplaceAllString(strings.ToLower(name), "-"), "-"); valid(near) {
		hint = fmt.Sprintf("; try %q", near)
	}
	return usagef("%.80q is not a valid %s name: use 1 to %d lower-case letters, digits and dashes, with no dash at either end%s", name, what, limit, hint)
}

func checkNodes(n int32) error {
	if n < 0 || n > maxNodes {
		return fmt.Errorf("must be from 0 to %d, not %d", maxNodes, n)
	}
	return nil
}

func checkVersion(version string) error {
	if version != "" && !regexp.MustCompile(`^v?1\.(3[2-9]|[4-9]\d)(\.\d+)?$`).MatchString(version) {
		return fmt.Errorf("unknown Kubernetes version %q; use 1.32 or newer, written like 1.34 or 1.34.3", version)
	}
	return nil
}

// choice is a flag that takes one of a few words, in any letter case.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(word string) error {
	if c.value = strings.ToLower(word); !slices.Contains(c.allowed, c.value) {
		return errors.New("use " + strings.Join(c.allowed, " or "))
	}
	return nil
}

// addTo makes it a flag of cmd. The first of the allowed words is the default.
func (c *choice) addTo(cmd *cobra.Command, name, short, usage string, allowed ...string) {
	c.value, c.allowed = allowed[0], allowed
	cmd.Flags().VarP(c, name, short, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

// format is the flag -o.
type format struct{ choice }

func (f *format) addTo(cmd *cobra.Command) {
	f.choice.addTo(cmd, "output", "o", "the format of the result", "text", "json")
}

func (f *format) json() bool { return f.value == "json" }

// span is a flag for a length of time above zero. It also takes days, such as 7d.
type span time.Duration

func (s *span) String() string { return shortDuration(time.Duration(*s)) }
func (s *span) Type() string   { return "duration" }

func (s *span) Set(text string) error {
	text = strings.ToLower(text)
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok && len(days) <= 4 {
		d, err = time.ParseDuration(days + "h")
		d *= 24
	}
	if err != nil || d <= 0 {
		return errors.New("use a time above zero with its unit, such as 90s, 5m, 2h or 7d")
	}
	*s = span(d)
	return nil
}

func (s *span) addAsTimeout(cmd *cobra.Command) {
	*s = span(defaultTimeout)
	cmd.Flags().Var(s, "timeout", "how long to wait; the work goes on afterwards")
}

// shortDuration writes 10m where Duration.String writes 10m0s.
func shortDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
