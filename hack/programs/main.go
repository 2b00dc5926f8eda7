// Command programs lets the Makefile build and fetch with the code that wetdock itself uses.
//
//	programs install ARCH DIR   put the bundled binaries for linux/ARCH into DIR
//	programs early ARCH DIR     the same, without the late binaries, which a cluster does not need to become ready
//	programs share              hand the late binaries to a running service, through the cache
//	programs fetch [VERSION...] fill the cache with Kubernetes; by default, with every packaged minor, and then
//	                            create the cache that the tests see
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	cache := binaries.Cache{Dir: binaries.DefaultDir(), Source: os.Getenv("WETDOCK_SOURCE")}
	switch {
	case len(args) == 3 && (args[0] == "install" || args[0] == "early"):
		err := cache.InstallBundled(ctx, args[1], args[2], args[0] == "early", progress)
		if errors.Is(err, fs.ErrPermission) && cache.Dir != binaries.UserDir() {
			// A shared cache may be root's, and building needs no sudo.
			cache.Dir = binaries.UserDir()
			return cache.InstallBundled(ctx, args[1], args[2], args[0] == "early", progress)
		}
		return err
	case len(args) == 1 && args[0] == "share":
		return cache.ShareLate(ctx, runtime.GOARCH)
	case len(args) == 1 && args[0] == "fetch":
		dirs, err := fetch(ctx, cache, binaries.PackagedMinors())
		if err != nil {
			return err
		}
		return linkTestCache(cache.Dir, dirs)
	case len(args) > 1 && args[0] == "fetch":
		_, err := fetch(ctx, cache, args[1:])
		return err
	}
	return errors.New("usage: programs install|early ARCH DIR | share | fetch [VERSION...]")
}

// fetch returns the directory of each version.
func fetch(ctx context.Context, cache binaries.Cache, versions []string) (dirs []string, _ error) {
	for _, want := range versions {
		version, _, err := cache.Resolve(ctx, want)
		if err != nil {
			return nil, err
		}
		paths, err := cache.Kubernetes(ctx, version, runtime.GOARCH, binaries.KubernetesBinaries(), progress)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, filepath.Dir(paths["kubectl"]))
		progress("Kubernetes " + version + " is in " + cache.Dir)
	}
	return dirs, nil
}

// linkTestCache creates a cache with only these versions, so that no other fetched version becomes a test's default.
// Correct links are left alone, since another checkout's tests may be using them.
func linkTestCache(cache string, versions []string) error {
	syscall.Umask(0o022)
	view := filepath.Join(cache, "tests")
	links := map[string]string{filepath.Join(view, "bundled"): filepath.Join(cache, "bundled")}
	for _, dir := range versions {
		links[filepath.Join(view, "kubernetes", "linux-"+runtime.GOARCH, filepath.Base(dir))] = dir
	}
	present, errs := filepath.Glob(filepath.Join(view, "kubernetes", "*", "*"))
	for _, path := range present {
		if links[path] == "" {
			errs = errors.Join(errs, os.RemoveAll(path))
		}
	}
	for link, target := range links {
		if now, _ := os.Readlink(link); now != target {
			errs = errors.Join(errs, os.RemoveAll(link), os.MkdirAll(target, 0o755), os.MkdirAll(filepath.Dir(link), 0o755),
				os.Symlink(target, link))
		}
	}
	return errs
}

func progress(line string) { fmt.Fprintln(os.Stderr, line) }
