package spelling

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNearest(t *testing.T) {
	choices := []string{"nodes", "nodeLabels", "featureGates", "ca"}
	for name, want := range map[string]string{
		"NODES": "nodes", "ndoes": "nodes", "nodelabel": "nodeLabels", "feature_gate": "featureGates",
		"replicas": "", "xy": "", "": "", strings.Repeat("nodes", 1000): "",
	} {
		if got := Nearest(name, choices); got != want {
			t.Errorf("Nearest(%.20q) = %q, want %q", name, got, want)
		}
	}
	if got := Nearest("nodes", nil); got != "" {
		t.Errorf("without choices: %q", got)
	}
}

func TestDistanceIsAMetric(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.StringMatching(`[abc]{0,6}`)
		a, b, c := word.Draw(t, "a"), word.Draw(t, "b"), word.Draw(t, "c")
		if d := distance(a, b); d != distance(b, a) || (d == 0) != (a == b) || d > distance(a, c)+distance(c, b) || distance(a, a+b) != len(b) {
			t.Fatalf("distance is %d", d)
		}
	})
}
