package binaries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"time"

	pins "github.com/wetdock/wetdock/runtime"
)

var errNoGo = errors.New("there is no go command to build them with")

func recipeDir(r pins.Recipe, plat platform) string {
	return filepath.Join("bundled", plat.dirName(), r.Name+"-"+r.Version+"-"+r.Key())
}

func binaryNames(r pins.Recipe) (names []string) {
	for _, prog := range r.Programs {
		names = append(names, prog.Name)
	}
	return names
}

// build returns the paths of a recipe's binaries in the cache, and builds those that are missing.
func (c Cache) build(ctx context.Context, r pins.Recipe, plat platform, p Progress) (map[string]string, error) {
	return c.fill(ctx, recipeDir(r, plat), binaryNames(r), p, func(missing []string, out, scratch string) error {
		tool, err := findGo(goPlaces())
		if err != nil {
			return err
		}
		b := builder{tool: tool, dir: scratch, recipe: r, platform: plat, progress: p}
		for name, data := range r.Files() {
			if err := os.WriteFile(filepath.Join(b.dir, name), data, 0o600); err != nil {
				return cacheWriteError(err)
			}
		}
		for _, prog := range r.Programs {
			if slices.Contains(missing, prog.Name) {
				if err := b.compile(ctx, prog, filepath.Join(out, prog.Name)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// builder runs Go in a directory that holds a recipe's files.
type builder struct {
	tool, dir string
	recipe    pins.Recipe
	platform  platform
	progress  Progress
}

func (b builder) compile(ctx context.Context, prog pins.Program, to string) error {
	label := prog.Name + " " + b.recipe.Version
	b.progress.printf("building %s for %s", label, b.platform)
	// The result is cached under the recipe's key, so the caller's settings must not affect it. GOGC makes the compiler
	// faster at the cost of memory.
	env := append(environ(), "GOOS="+b.platform.os, "GOARCH="+b.platform.arch, "GOAMD64=v1", "GOARM64=v8.0", "GOGC=400",
		"CGO_ENABLED=0", "GO111MODULE=on", "GOWORK=off", "GOFLAGS=-mod=readonly", "GOTMPDIR="+b.dir, "PWD="+b.dir)
	ldflags, needs := "-s -w "+b.recipe.Ldflags, "a Go module proxy"
	if b.recipe.Cgo {
		env = append(env, b.platform.cgoEnvironment()...)
		ldflags += b.platform.staticLinkFlag(ctx)
		needs += ", gcc, pkg-config and libseccomp's headers"
	}
	cmd := exec.CommandContext(ctx, b.tool, "build", "-v", "-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false",
		"-tags="+prog.Tags, "-ldflags="+ldflags, "-o", to, prog.Package)
	cmd.Dir, cmd.Env = b.dir, env
	cmd.WaitDelay = time.Second

	// Go prints a line for each module that it downloads and each package that it compiles.
	var output bytes.Buffer
	update, start := b.progress.throttled(time.Now), time.Now()
	cmd.Stderr = writerFunc(func(text []byte) {
		output.Write(text)
		update.printf("building %s: step %d, after %v", label, bytes.Count(output.Bytes(), []byte("\n")), time.Since(start).Round(time.Second))
	})
	if err := cmd.Run(); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("build %s with %s: %w\n%s\nThe first build needs %s; a wetdock package has the binaries prebuilt",
			label, b.tool, err, lastLines(output.String(), 5), needs)
	}
	return nil
}

// findGo looks on PATH, and then at the patterns in places.
func findGo(places []string) (string, error) {
	if path, err := exec.LookPath("go"); err == nil {
		return path, nil
	}
	for _, pattern := range places {
		matches, _ := filepath.Glob(pattern)
		for _, path := range slices.Backward(matches) { // Later names are mostly later versions.
			if _, err := exec.LookPath(path); err == nil {
				return path, nil
			}
		}
	}
	return "", errNoGo
}

// goPlaces lists where Go is commonly installed, since sudo and systemd reset PATH.
func goPlaces() []string {
	var roots []string
	if root := os.Getenv("GOROOT"); root != "" {
		roots = append(roots, root)
	}
	roots = append(roots, "/usr/local/go")
	if u, err := user.Lookup(os.Getenv("SUDO_USER")); err == nil {
		for _, dir := range []string{"sdk/go1*", ".local/go", "go", ".local/share/mise/installs/go/1*", ".asdf/installs/golang/*/go"} {
			roots = append(roots, filepath.Join(u.HomeDir, dir))
		}
	}
	roots = append(roots, "/snap", "/home/linuxbrew/.linuxbrew", "/opt/go", "/usr/lib/go-1*", "/usr/lib/go", "/usr/lib/golang")
	for i, root := range roots {
		roots[i] = filepath.Join(root, "bin", "go")
	}
	return roots
}

// environ returns the environment for Go, which needs the HOME that a systemd unit lacks.
func environ() []string {
	env := os.Environ()
	if os.Getenv("HOME") == "" {
		if u, err := user.Current(); err == nil {
			env = append(env, "HOME="+u.HomeDir)
		}
	}
	return env
}
