package version

import (
	"runtime/debug"
	"testing"
)

func TestChoose(t *testing.T) {
	built := func(v string) *debug.BuildInfo { return &debug.BuildInfo{Main: debug.Module{Version: v}} }
	for name, c := range map[string]struct {
		stamp string
		info  *debug.BuildInfo
		want  string
	}{
		"the stamp wins":       {"1.2.3", built("v0.9.0"), "1.2.3"},
		"a stamp from a tag":   {"v1.2.3", nil, "1.2.3"},
		"go install":           {unstamped, built("v0.9.0"), "0.9.0"},
		"no version recorded":  {unstamped, built("(devel)"), "dev"},
		"no build information": {unstamped, nil, "dev"},
	} {
		if got := choose(c.stamp, c.info); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
