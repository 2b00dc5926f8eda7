package binaries

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// KubernetesBinaries lists the upstream binaries that wetdock uses.
func KubernetesBinaries() []string {
	return []string{APIServer, ControllerManager, Scheduler, "kubelet", "kube-proxy", "kubectl"}
}

func kubernetesDir(plat platform) string { return filepath.Join("kubernetes", plat.dirName()) }

func releaseDir(plat platform, r release) string {
	return filepath.Join(kubernetesDir(plat), r.String())
}

// Kubernetes returns the paths of the named upstream binaries of an exact version for linux/arch. Binaries that the
// cache lacks come from the first source that has them.
func (c Cache) Kubernetes(ctx context.Context, version, arch string, names []string, p Progress) (map[string]string, error) {
	plat, err := linux(arch)
	if err != nil {
		return nil, err
	}
	r, ok := parseRelease(version)
	if !ok || !r.exact() {
		return nil, fmt.Errorf("%w %q: need an exact one, such as 1.%d.0", ErrUnknownVersion, version, newestMinor)
	}
	for _, name := range names {
		if !slices.Contains(KubernetesBinaries(), name) {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(KubernetesBinaries(), ", "))
		}
	}
	return c.fetch(ctx, r, plat, names, p)
}

// Kubectl returns the path of a kubectl for this operating system and architecture.
// The version is as for Resolve, except that "" means the newest in the cache, tested or not.
func (c Cache) Kubectl(ctx context.Context, version string, p Progress) (string, error) {
	plat, name := platform{runtime.GOOS, runtime.GOARCH}, "kubectl"
	if plat.os == "windows" {
		name += ".exe"
	}
	if cached := c.cached(plat, name); version == "" && len(cached) > 0 {
		version = cached[len(cached)-1].String()
	}
	r, err := c.resolve(ctx, version, plat, name)
	if err != nil {
		return "", err
	}
	paths, err := c.fetch(ctx, r, plat, []string{name}, p)
	return paths[name], err
}

func (c Cache) fetch(ctx context.Context, r release, plat platform, names []string, p Progress) (map[string]string, error) {
	paths, err := c.fill(ctx, releaseDir(plat, r), names, p, func(missing []string, out, scratch string) error {
		return c.trySources(ctx, func(s source) error {
			// Files from a source that failed halfway must not mix with those of the next source.
			if err := resetDir(out); err != nil {
				return err
			}
			return s.fetch(ctx, fetchRequest{release: r, platform: plat, names: missing, out: out, scratch: scratch, progress: p})
		})
	})
	if err != nil {
		return nil, fmt.Errorf("fetch Kubernetes %s for %s: %w", r, plat, err)
	}
	return paths, nil
}
