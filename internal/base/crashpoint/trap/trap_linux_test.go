package trap

import (
	"slices"
	"testing"

	"github.com/wetdock/wetdock/internal/base/crashpoint"
)

func TestATrapFiresOnce(t *testing.T) {
	d := Dir(t.TempDir())
	if err := d.Set("b"); err != nil {
		t.Fatal(err)
	}
	points := []crashpoint.Point{"a", "b", "a", "b", "b"}
	for i, p := range points {
		if fired := d.visit(p); fired != (i == 1) {
			t.Errorf("visit %d, of %s: fired is %t", i, p, fired)
		}
	}
	if got := d.Trail(); !slices.Equal(got, points) || d.Trail() != nil || d.Clear("b") {
		t.Errorf("the trail is %v, or it or the trap is still there", got)
	}
}
