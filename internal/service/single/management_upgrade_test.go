package single

import (
	"testing"
)

func TestNextVersion(t *testing.T) {
	for name, tc := range map[string]struct{ current, target, want string }{
		"up to date":           {"1.34.3", "1.34.3", ""},
		"a newer patch":        {"1.34.3", "1.34.10", "1.34.10"},
		"the next minor":       {"1.33.4", "1.34.3", "1.34.3"},
		"one minor at a time":  {"1.32.3", "1.37.0", "1.33"},
		"never an older minor": {"1.34.3", "1.33.9", ""},
		"never an older patch": {"1.34.3", "1.34.1", ""},
		"an empty cache":       {"1.34.3", "", ""},
	} {
		if got := nextVersion(tc.current, tc.target); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
