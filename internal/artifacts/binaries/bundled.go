package binaries

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	pins "github.com/wetdock/wetdock/runtime"
)

// stampFile lies beside the installed bundled binaries, and says what they were built from.
const stampFile = "stamp"

func stamp(plat platform) string {
	var text strings.Builder
	fmt.Fprintf(&text, "format 1\nplatform %s\n", plat)
	for _, r := range pins.Recipes() {
		fmt.Fprintf(&text, "%s %s %s\n", r.Name, r.Version, r.Key())
	}
	return text.String()
}

func earlyRecipes() []pins.Recipe { return slices.DeleteFunc(pins.Recipes(), pins.Recipe.Late) }

func lateRecipes() []pins.Recipe {
	return slices.DeleteFunc(pins.Recipes(), func(r pins.Recipe) bool { return !r.Late() })
}

// Bundled returns the paths of the bundled binaries for linux/arch, by name. It prefers those in ../libexec/wetdock
// beside this executable or in an unpacked release (see Wetdock), if they were built from this wetdock's pins. Otherwise
// it uses the cache, where Go builds those that are missing. The late binaries may be left out: see Late.
func (c Cache) Bundled(ctx context.Context, arch string, p Progress) (map[string]string, error) {
	plat, err := linux(arch)
	if err != nil {
		return nil, err
	}
	if paths, ok := c.findInstalled(plat, earlyRecipes()); ok {
		return paths, nil
	}
	return c.buildAll(ctx, plat, pins.Recipes(), p)
}

// ErrNotBuilt means that wetdock was started from a source checkout before its late binaries were built.
var ErrNotBuilt = errors.New("metrics-server is not built yet; clusters get it, and kubectl top works, once make up has run to its end")

// Late returns the paths of the bundled binaries that a cluster can become ready without. It builds nothing, since make
// may be building them.
func (c Cache) Late(arch string) (map[string]string, error) {
	plat, err := linux(arch)
	if err != nil {
		return nil, err
	}
	if paths, ok := c.findInstalled(plat, lateRecipes()); ok {
		return paths, nil
	}
	all := map[string]string{}
	for _, r := range lateRecipes() {
		paths, missing := c.find(recipeDir(r, plat), binaryNames(r))
		if len(missing) > 0 {
			return nil, ErrNotBuilt
		}
		maps.Copy(all, paths)
	}
	return all, nil
}

// ShareLate copies the late binaries from beside this executable into the cache, where a running service finds them.
func (c Cache) ShareLate(ctx context.Context, arch string) error {
	paths, err := c.Late(arch)
	plat, _ := linux(arch)
	for _, r := range lateRecipes() {
		if err != nil {
			break
		}
		_, err = c.fill(ctx, recipeDir(r, plat), binaryNames(r), nil, func(missing []string, out, _ string) (err error) {
			for _, name := range missing {
				err = errors.Join(err, replace(filepath.Join(out, name), paths[name]))
			}
			return err
		})
	}
	return err
}

func (c Cache) buildAll(ctx context.Context, plat platform, recipes []pins.Recipe, p Progress) (map[string]string, error) {
	all := map[string]string{}
	for _, r := range recipes {
		paths, err := c.build(ctx, r, plat, p)
		if errors.Is(err, errNoGo) {
			return nil, fmt.Errorf("the bundled binaries for %s are not installed, and %w; install Go, or %s", plat, err, c.releaseRemedy(plat))
		} else if err != nil {
			return nil, err
		}
		maps.Copy(all, paths)
	}
	return all, nil
}

func (c Cache) findInstalled(plat platform, recipes []pins.Recipe) (map[string]string, bool) {
	prefixes := c.releases(plat)
	if exe, err := executable(); err == nil {
		prefixes = append([]string{filepath.Dir(filepath.Dir(exe))}, prefixes...)
	}
	for _, prefix := range prefixes {
		if paths, ok := installed(filepath.Join(prefix, "libexec", "wetdock"), plat, recipes); ok {
			return paths, true
		}
	}
	return nil, false
}

// installed returns the recipes' binaries in dir if they are all there and were built from these pins.
func installed(dir string, plat platform, recipes []pins.Recipe) (map[string]string, bool) {
	if text, err := os.ReadFile(filepath.Join(dir, stampFile)); err != nil || string(text) != stamp(plat) {
		return nil, false
	}
	paths := map[string]string{}
	for _, r := range recipes {
		for _, name := range binaryNames(r) {
			paths[name] = filepath.Join(dir, name)
			if !isBinary(paths[name]) {
				return nil, false
			}
		}
	}
	return paths, true
}

// InstallBundled copies the bundled binaries for linux/arch into dir, which is PREFIX/libexec/wetdock, so that a wetdock
// in PREFIX/bin finds them. It does nothing if dir is up to date. With early, it leaves out the late binaries, unless
// they are already built.
func (c Cache) InstallBundled(ctx context.Context, arch, dir string, early bool, p Progress) error {
	plat, err := linux(arch)
	if err != nil {
		return err
	}
	recipes := pins.Recipes()
	if _, err := c.Late(arch); early && err != nil {
		recipes = earlyRecipes()
	}
	if _, ok := installed(dir, plat, recipes); ok {
		return nil
	}
	paths, ok := c.findInstalled(plat, recipes)
	if !ok {
		if paths, err = c.buildAll(ctx, plat, recipes, p); err != nil {
			return err
		}
	}
	if err := mkdirPublic(dir); err != nil {
		return err
	}
	// The stamp is removed first and written last, so that a mix of old and new binaries never passes for either.
	stale := []string{stampFile}
	for _, r := range lateRecipes() {
		stale = append(stale, binaryNames(r)...)
	}
	for _, name := range stale {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for name, from := range paths {
		if err := replace(filepath.Join(dir, name), from); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
	}
	return atomicfile.Write(filepath.Join(dir, stampFile), []byte(stamp(plat)), 0o644)
}

// replace copies a binary over one that may be running.
func replace(to, from string) error {
	temp := filepath.Join(filepath.Dir(to), fmt.Sprintf(".%s.%d", filepath.Base(to), os.Getpid()))
	defer os.Remove(temp)
	if _, err := copyFile(temp, from); err != nil {
		return err
	}
	if err := finalize(temp); err != nil {
		return err
	}
	return os.Rename(temp, to)
}
