//go:build e2e && linux

package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, check func() error) {
	t.Helper()
	nstest.Eventually(t, rig.Timeout/2, check)
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// matches tells which pattern, if any, the text lacks.
func matches(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("want %q in:\n%.4000s", pattern, text)
		}
	}
	return nil
}

func mentions(t testing.TB, text string, patterns ...string) {
	t.Helper()
	if err := matches(text, patterns...); err != nil {
		t.Error(err)
	}
}

// printed wants a success with the patterns on standard output.
func printed(r rig.Result, patterns ...string) error {
	if r.Err != nil {
		return r.Err
	}
	return matches(r.Stdout, patterns...)
}

// failed wants a failure with the patterns on standard error.
func failed(r rig.Result, patterns ...string) error {
	switch {
	case r.Code == 0:
		return fmt.Errorf("want a failure that says %q, got a success:\n%.4000s%s", patterns, r.Stdout, r.Stderr)
	case r.Code < 0 || matches(r.Stderr, `(?m)^panic: `) == nil:
		return fmt.Errorf("want a failure that says %q, got a crash or a hang: %w", patterns, r.Err)
	}
	return matches(r.Stderr, patterns...)
}

func refused(t testing.TB, r rig.Result, patterns ...string) {
	t.Helper()
	if err := failed(r, patterns...); err != nil {
		t.Error(err)
	}
}
