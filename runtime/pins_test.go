package pins

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestVersionsAreThoseThatTheModulesRequire(t *testing.T) {
	for _, r := range Recipes() {
		if r.Module == "" {
			continue
		}
		words := strings.Fields(string(r.Files()["go.mod"]))
		required := false
		for i := range len(words) - 1 {
			required = required || words[i] == r.Module && words[i+1] == "v"+r.Version
		}
		if !required {
			t.Errorf("the pins of %s do not require %s v%s", r.Name, r.Module, r.Version)
		}
		if !strings.Contains(string(r.Files()["go.sum"]), r.Module+" v"+r.Version+" h1:") {
			t.Errorf("the pins of %s have no checksum of %s v%s", r.Name, r.Module, r.Version)
		}
	}
}

func TestEveryProgramHasASourceAndItsOwnName(t *testing.T) {
	var names []string
	for _, r := range Recipes() {
		for _, p := range r.Programs {
			if slices.Contains(names, p.Name) {
				t.Errorf("two programs are named %s", p.Name)
			}
			names = append(names, p.Name)
			if r.Files()[p.Package] == nil && (r.Module == "" || !strings.HasPrefix(p.Package, r.Module)) {
				t.Errorf("%s is built from %s, which is neither embedded nor in the module %q", p.Name, p.Package, r.Module)
			}
		}
	}
}

func TestKeyFollowsTheRecipe(t *testing.T) {
	key := Recipes()[0].Key()
	if again := Recipes()[0].Key(); again != key {
		t.Fatalf("one recipe has the keys %s and %s", key, again)
	}
	for name, change := range map[string]func(*Recipe){
		"flags": func(r *Recipe) { r.Ldflags += " -X a=b" },
		"tags":  func(r *Recipe) { r.Programs[0].Tags += ",more" },
	} {
		r := Recipes()[0]
		if change(&r); r.Key() == key {
			t.Errorf("other %s give the same key", name)
		}
	}
}

// One differing version low in the graph makes Go compile all that is above it twice.
func TestWetdockAndTheBundledProgramsShareTheirDependencies(t *testing.T) {
	versions := map[string]string{}
	for _, name := range []string{"../go.mod", "bundled.mod"} {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range regexp.MustCompile(`(?m)^\t(\S+) (v\S+)`).FindAllStringSubmatch(string(text), -1) {
			if other := versions[m[1]]; other != "" && other != m[2] {
				t.Errorf("%s is %s in go.mod and %s in bundled.mod; run hack/share-pins", m[1], other, m[2])
			}
			versions[m[1]] = m[2]
		}
	}
}
