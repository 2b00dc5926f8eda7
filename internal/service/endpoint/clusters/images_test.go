package clusters

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestWithImageKeepsTheLatestOfEachName(t *testing.T) {
	archives := []string{"a", "b", "c", "ab", "bc", "abc"} // Each letter is an image's name.
	rapid.Check(t, func(t *rapid.T) {
		var list []v1.Image
		latest := map[string]string{}
		for _, digest := range rapid.SliceOfN(rapid.SampledFrom(archives), 1, 12).Draw(t, "loads") {
			image := v1.Image{SHA256: digest, Names: strings.Split(digest, "")}
			for _, name := range image.Names {
				latest[name] = digest
			}
			kept, dropped := withImage(list, image)
			for _, old := range list {
				same := func(i v1.Image) bool { return i.SHA256 == old.SHA256 }
				if slices.ContainsFunc(kept, same) == slices.ContainsFunc(dropped, same) {
					t.Fatalf("%s must be either kept or dropped: %v, %v", old.SHA256, kept, dropped)
				}
			}
			list = kept
		}
		imported := map[string]string{}
		for _, image := range list {
			for _, name := range image.Names {
				imported[name] = image.SHA256
			}
			if !slices.ContainsFunc(image.Names, func(name string) bool { return latest[name] == image.SHA256 }) {
				t.Fatalf("%s is kept for nothing", image.SHA256)
			}
		}
		if !maps.Equal(imported, latest) {
			t.Fatalf("a new node gets %v, want %v", imported, latest)
		}
	})
}
