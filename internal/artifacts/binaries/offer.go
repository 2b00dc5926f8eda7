package binaries

import (
	"context"
	"errors"
	"runtime"
	"slices"
)

// local lists the releases that are available without a network: in the cache, and in the operator's directory.
func (c Cache) local(ctx context.Context, plat platform, name string, wants []release) []release {
	have := c.cached(plat, name)
	sources, _ := c.sources() // A bad source is reported when it is needed.
	for _, s := range sources {
		if f, ok := s.(dirSource); ok {
			have = append(have, findAll(ctx, f, plat, name, wants)...)
		}
	}
	return have
}

// findAll stops at the first error other than errAbsent, so that an unreachable source costs only one timeout.
func findAll(ctx context.Context, s source, plat platform, name string, wants []release) (found []release) {
	for _, want := range wants {
		if r, err := s.find(ctx, want, plat, name); err == nil {
			found = append(found, r)
		} else if !errors.Is(err, errAbsent) {
			break
		}
	}
	return found
}

func offeredMinors() (wants []release) {
	for minor := oldestMinor; minor <= newestMinor; minor++ {
		wants = append(wants, release{minor, anyPatch})
	}
	return wants
}

// Remote asks every source for its newest patch of each minor up to the newest tested one.
func (c Cache) Remote(ctx context.Context) (versions []string) {
	sources, _ := c.sources()
	for _, s := range sources {
		for _, r := range findAll(ctx, s, platform{"linux", runtime.GOARCH}, APIServer, offeredMinors()) {
			versions = append(versions, r.String())
		}
	}
	return versions
}

// Offered lists the newest patch of each tested minor, oldest first, among the local releases and a result of Remote.
func (c Cache) Offered(ctx context.Context, remote []string) (versions []string) {
	have := c.local(ctx, platform{"linux", runtime.GOARCH}, APIServer, offeredMinors())
	for text := range slices.Values(remote) {
		r, _ := parseRelease(text)
		have = append(have, r)
	}
	for _, want := range offeredMinors() {
		if r, ok := pick(have, want); ok {
			versions = append(versions, r.String())
		}
	}
	return versions
}
