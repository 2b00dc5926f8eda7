// Package cliflag defines the flag types and groups of flags that several commands share.
package cliflag

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/output"
)

// DefaultTimeout is how long commands wait unless --timeout is given.
const DefaultTimeout = 10 * time.Minute

// Choice is a flag that takes one of a few words, in any letter case.
type Choice struct {
	Value   string
	Allowed []string
}

func (c *Choice) String() string { return c.Value }

func (c *Choice) Type() string { return strings.Join(c.Allowed, "|") }

func (c *Choice) Set(word string) error {
	c.Value = strings.ToLower(word)
	if !slices.Contains(c.Allowed, c.Value) {
		return errors.New("use " + strings.Join(c.Allowed, " or "))
	}
	return nil
}

// AddTo adds the flag to cmd. The first of the allowed words is the default.
func (c *Choice) AddTo(cmd *cobra.Command, name, short, usage string, allowed ...string) {
	c.Value = allowed[0]
	c.Allowed = allowed
	cmd.Flags().VarP(c, name, short, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

// Format is the flag -o.
type Format struct{ Choice }

func (f *Format) AddTo(cmd *cobra.Command) {
	f.Choice.AddTo(cmd, "output", "o", "the format of the result", "text", "json")
}

// JSON reports whether the user asked for JSON.
func (f *Format) JSON() bool { return f.Value == "json" }

// Duration is a flag for a length of time above zero. It also takes days, such as 7d.
type Duration time.Duration

func (s *Duration) String() string { return output.ShortDuration(time.Duration(*s)) }

func (s *Duration) Type() string { return "duration" }

func (s *Duration) Set(text string) error {
	text = strings.ToLower(text)
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok && len(days) <= 4 {
		d, err = time.ParseDuration(days + "h")
		d *= 24
	}
	if err != nil || d <= 0 {
		return errors.New("use a time above zero with its unit, such as 90s, 5m, 2h or 7d")
	}
	*s = Duration(d)
	return nil
}

// AddAsTimeout adds the flag to cmd as --timeout.
func (s *Duration) AddAsTimeout(cmd *cobra.Command) {
	*s = Duration(DefaultTimeout)
	cmd.Flags().Var(s, "timeout", "how long to wait; the work continues afterwards")
}
