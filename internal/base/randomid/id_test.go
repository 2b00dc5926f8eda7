package randomid

import (
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

func TestValidAcceptsOnlyItsAlphabet(t *testing.T) {
	form := regexp.MustCompile(`^[a-z2-7]{10}$`)
	rapid.Check(t, func(t *rapid.T) {
		id, at := New(), rapid.IntRange(0, idLength-1).Draw(t, "at")
		changed := id[:at] + rapid.StringN(0, 2, 4).Draw(t, "text") + id[at+1:]
		if !Valid(id) || Valid(changed) != form.MatchString(changed) {
			t.Fatalf("Valid is wrong about %q or %q", id, changed)
		}
	})
}
