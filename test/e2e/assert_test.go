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

func assertEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// matches returns an error that names the first pattern that the text does not match.
func matches(text string, patterns ...string) error {
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			return fmt.Errorf("want %q in:\n%.4000s", pattern, text)
		}
	}
	return nil
}

func assertMatches(t testing.TB, text string, patterns ...string) {
	t.Helper()
	if err := matches(text, patterns...); err != nil {
		t.Error(err)
	}
}

// succeeded returns an error unless the command succeeded and its standard output matches the patterns.
func succeeded(r rig.Result, patterns ...string) error {
	if r.Err != nil {
		return r.Err
	}
	return matches(r.Stdout, patterns...)
}

// failed returns an error unless the command failed, without a crash, and its standard error matches the patterns.
func failed(r rig.Result, patterns ...string) error {
	switch {
	case r.Code == 0:
		return fmt.Errorf("want a failure that matches %q, got a success:\n%.4000s%s", patterns, r.Stdout, r.Stderr)
	case r.Code < 0 || matches(r.Stderr, `(?m)^panic: `) == nil:
		return fmt.Errorf("want a failure that matches %q, got a crash or a hang: %w", patterns, r.Err)
	}
	return matches(r.Stderr, patterns...)
}

func assertFails(t testing.TB, r rig.Result, patterns ...string) {
	t.Helper()
	if err := failed(r, patterns...); err != nil {
		t.Error(err)
	}
}
