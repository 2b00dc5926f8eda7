package binaries

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// ErrUnknownVersion is matched by the error for a version that is malformed, too old, or not to be found.
var ErrUnknownVersion = errors.New("unknown Kubernetes version")

// Resolve turns "", "1.33" or "v1.33.4" into an exact version such as "1.33.4". The default is the newest tested minor
// in the cache or the operator's directory or, if they have none, at a remote source. Resolve uses no network if the
// local releases suffice. The notice is set for a minor that is not tested.
func (c Cache) Resolve(ctx context.Context, want string) (version, notice string, err error) {
	r, err := c.resolve(ctx, want, platform{"linux", runtime.GOARCH}, APIServer)
	if err != nil {
		return "", "", err
	}
	return r.String(), UntestedNotice(r.String()), nil
}

// UntestedNotice warns of an exact version whose minor is not tested. It returns "" for any other.
func UntestedNotice(version string) string {
	if slices.ContainsFunc(TestedMinors(), func(minor string) bool { return strings.HasPrefix(version, minor+".") }) {
		return ""
	}
	return fmt.Sprintf("Kubernetes %s is not among the versions that wetdock is tested with (%s)", version, strings.Join(TestedMinors(), ", "))
}

// resolve finds a release for which the named binary is available.
func (c Cache) resolve(ctx context.Context, want string, plat platform, name string) (release, error) {
	cached := c.cached(plat, name)
	wants, ok := candidates(want)
	if !ok {
		return release{}, fmt.Errorf("%w %q; %s", ErrUnknownVersion, want, choices(cached))
	}
	for _, w := range wants {
		if r, ok := pick(cached, w); ok {
			return r, nil
		}
		if r, ok := pick(c.local(ctx, plat, name, []release{w}), w); ok {
			return r, nil
		}
	}
	found, err := c.search(ctx, wants[:1], plat, name)
	if _, exhausted := errors.AsType[*sourcesError](err); exhausted && len(wants) > 1 {
		wants = wants[1:] // An earlier source may be a minor behind, so all sources were asked for the newest minor first.
		found, err = c.search(ctx, wants, plat, name)
	}
	if _, exhausted := errors.AsType[*sourcesError](err); !exhausted {
		return found, err
	}
	if w := wants[0]; !w.exact() && w.minor <= newestMinor && errors.Is(err, ErrUnreachable) {
		// Nothing is wrong with the version.
		return release{}, fmt.Errorf("cannot fetch Kubernetes %s: %w", w, err)
	}
	return release{}, fmt.Errorf("%w %q; %s: %w", ErrUnknownVersion, wants[0], choices(cached), err)
}

// search finds the first source that has any of wants, and returns the best one that this source has.
func (c Cache) search(ctx context.Context, wants []release, plat platform, name string) (found release, _ error) {
	err := c.trySources(ctx, func(s source) (err error) {
		for _, w := range wants {
			if found, err = s.find(ctx, w, plat, name); !errors.Is(err, errAbsent) {
				break
			}
		}
		return err
	})
	return found, err
}

// candidates returns what would satisfy want, best first.
func candidates(want string) ([]release, bool) {
	if strings.TrimSpace(want) != "" {
		r, ok := parseRelease(want)
		return []release{r}, ok && r.minor >= oldestMinor
	}
	minors := offeredMinors()
	slices.Reverse(minors)
	return minors, true
}

func choices(cached []release) string {
	text := "choose one of " + strings.Join(TestedMinors(), ", ")
	if len(cached) == 0 {
		return text
	}
	names := make([]string, len(cached))
	for i, r := range cached {
		names[i] = r.String()
	}
	return text + " (in the cache: " + strings.Join(names, ", ") + ")"
}

// cached lists the releases for which the cache has the named binary, oldest first.
func (c Cache) cached(plat platform, name string) []release {
	var out []release
	for _, root := range c.readable() {
		for _, r := range releasesIn(filepath.Join(root, kubernetesDir(plat))) {
			if isBinary(filepath.Join(root, releaseDir(plat, r), name)) {
				out = append(out, r)
			}
		}
	}
	slices.SortFunc(out, release.compare)
	return slices.Compact(out)
}
