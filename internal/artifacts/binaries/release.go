package binaries

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// The minors of Kubernetes 1 that the tests cover. Those after the last packaged one are built from the pins in test/newest.
const (
	oldestMinor  = 32
	lastPackaged = 34
	newestMinor  = 37
)

// anyPatch stands for the patch number of a version such as "1.33".
const anyPatch = -1

// release is a version of Kubernetes 1.
type release struct{ minor, patch int }

var releasePattern = regexp.MustCompile(`^[vV]?1\.(0|[1-9]\d{0,3})(?:\.(0|[1-9]\d{0,3}))?$`)

func parseRelease(s string) (release, bool) {
	m := releasePattern.FindStringSubmatch(strings.TrimSpace(s))
	if m == nil {
		return release{}, false
	}
	r := release{patch: anyPatch}
	r.minor, _ = strconv.Atoi(m[1])
	if m[2] != "" {
		r.patch, _ = strconv.Atoi(m[2])
	}
	return r, true
}

func (r release) String() string {
	if !r.exact() {
		return fmt.Sprintf("1.%d", r.minor)
	}
	return fmt.Sprintf("1.%d.%d", r.minor, r.patch)
}

func (r release) exact() bool { return r.patch != anyPatch }

func (r release) compare(o release) int {
	return cmp.Or(cmp.Compare(r.minor, o.minor), cmp.Compare(r.patch, o.patch))
}

// pick returns the newest of have that satisfies want.
func pick(have []release, want release) (release, bool) {
	have = slices.DeleteFunc(slices.Clone(have), func(r release) bool {
		return !r.exact() || r.minor != want.minor || want.exact() && r.patch != want.patch
	})
	if len(have) == 0 {
		return release{}, false
	}
	return slices.MaxFunc(have, release.compare), true
}

// releasesIn lists the exact releases that name an entry of dir.
func releasesIn(dir string) []release {
	entries, _ := os.ReadDir(dir) // A directory that cannot be read offers nothing.
	var out []release
	for _, e := range entries {
		if r, ok := parseRelease(e.Name()); ok && r.exact() {
			out = append(out, r)
		}
	}
	return out
}

// TestedMinors lists the minors that the tests cover, oldest first.
func TestedMinors() (minors []string) {
	for _, r := range offeredMinors() {
		minors = append(minors, r.String())
	}
	return minors
}

// PackagedMinors lists the tested minors that the tests fetch, and need not build.
func PackagedMinors() []string { return TestedMinors()[:lastPackaged-oldestMinor+1] }

// platform is a GOOS and a GOARCH.
type platform struct{ os, arch string }

func (p platform) String() string { return p.os + "/" + p.arch }

func (p platform) dirName() string { return p.os + "-" + p.arch }

// linux returns the platform of a machine that can be a node.
func linux(arch string) (platform, error) {
	if arch != "amd64" && arch != "arm64" {
		return platform{}, fmt.Errorf("the architecture %q is not supported; use amd64 or arm64", arch)
	}
	return platform{"linux", arch}, nil
}
