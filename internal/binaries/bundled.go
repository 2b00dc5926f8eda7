package binaries

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/wetdock/wetdock/internal/atomicfile"
	pins "github.com/wetdock/wetdock/runtime"
)

// stampFile, beside installed bundled programs, says what they were built from.
const stampFile = "stamp"

func stamp(plat platform) string {
	var text strings.Builder
	fmt.Fprintf(&text, "format 1\nplatform %s\n", plat)
	for _, r := range pins.Recipes() {
		fmt.Fprintf(&text, "%s %s %s\n", r.Name, r.Version, r.Key())
	}
	return text.String()
}

// Bundled returns the paths of all bundled programs for linux/arch, by name. They come from
// ../libexec/wetdock beside this executable or in an unpacked release (see Wetdock) if they were
// built from this wetdock's pins; else from the cache, where Go builds those that are missing.
func (c Cache) Bundled(ctx context.Context, arch string, p Progress) (map[string]string, error) {
	plat, err := linux(arch)
	if err != nil {
		return nil, err
	}
	prefixes := c.releases(plat)
	if exe, err := executable(); err == nil {
		prefixes = append([]string{filepath.Dir(filepath.Dir(exe))}, prefixes...)
	}
	for _, prefix := range prefixes {
		if paths, ok := installed(filepath.Join(prefix, "libexec", "wetdock"), plat); ok {
			return paths, nil
		}
	}
	all := map[string]string{}
	for _, r := range pins.Recipes() {
		paths, err := c.build(ctx, r, plat, p)
		if errors.Is(err, errNoGo) {
			return nil, fmt.Errorf("the bundled programs for %s are not installed, and %w; install Go, or %s", plat, err, c.releaseRemedy(plat))
		} else if err != nil {
			return nil, err
		}
		maps.Copy(all, paths)
	}
	return all, nil
}

// installed returns the programs in dir if they are all there and were built from these pins.
func installed(dir string, plat platform) (map[string]string, bool) {
	if text, err := os.ReadFile(filepath.Join(dir, stampFile)); err != nil || string(text) != stamp(plat) {
		return nil, false
	}
	paths := map[string]string{}
	for _, r := range pins.Recipes() {
		for _, prog := range r.Programs {
			if paths[prog.Name] = filepath.Join(dir, prog.Name); !isProgram(paths[prog.Name]) {
				return nil, false
			}
		}
	}
	return paths, true
}

// InstallBundled copies the bundled programs for linux/arch into dir, which is PREFIX/libexec/wetdock,
// so that a wetdock in PREFIX/bin finds them. It does nothing if dir is up to date.
func (c Cache) InstallBundled(ctx context.Context, arch, dir string, p Progress) error {
	plat, err := linux(arch)
	if err != nil {
		return err
	}
	if _, ok := installed(dir, plat); ok {
		return nil
	}
	paths, err := c.Bundled(ctx, arch, p)
	if err != nil {
		return err
	}
	if err := mkdirPublic(dir); err != nil {
		return err
	}
	// The stamp goes first and comes back last: a mix of old and new is never taken for either.
	if err := os.Remove(filepath.Join(dir, stampFile)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for name, from := range paths {
		if err := replace(filepath.Join(dir, name), from); err != nil {
			return fmt.Errorf("install %s: %w", name, err)
		}
	}
	return atomicfile.Write(filepath.Join(dir, stampFile), []byte(stamp(plat)), 0o644)
}

// replace copies a program over one that may be running.
func replace(to, from string) error {
	temp := filepath.Join(filepath.Dir(to), fmt.Sprintf(".%s.%d", filepath.Base(to), os.Getpid()))
	defer os.Remove(temp)
	if _, err := copyFile(temp, from); err != nil {
		return err
	}
	if err := seal(temp); err != nil {
		return err
	}
	return os.Rename(temp, to)
}
