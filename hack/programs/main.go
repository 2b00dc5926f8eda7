// Command programs lets the Makefile build and fetch with the code that wetdock itself uses.
//
//	programs install ARCH DIR   put the bundled programs for linux/ARCH into DIR
//	programs fetch [VERSION...] fill the cache with Kubernetes; by default, with every tested minor
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/wetdock/wetdock/internal/binaries"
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
	case len(args) == 3 && args[0] == "install":
		err := cache.InstallBundled(ctx, args[1], args[2], progress)
		if errors.Is(err, fs.ErrPermission) && cache.Dir != binaries.UserDir() {
			// A shared cache may be root's, and building needs no sudo.
			cache.Dir = binaries.UserDir()
			return cache.InstallBundled(ctx, args[1], args[2], progress)
		}
		return err
	case len(args) == 1 && args[0] == "fetch":
		return fetch(ctx, cache, binaries.PackagedMinors())
	case len(args) > 1 && args[0] == "fetch":
		return fetch(ctx, cache, args[1:])
	}
	return errors.New("usage: programs install ARCH DIR | fetch [VERSION...]")
}

func fetch(ctx context.Context, cache binaries.Cache, versions []string) error {
	for _, want := range versions {
		version, _, err := cache.Resolve(ctx, want)
		if err != nil {
			return err
		}
		if _, err := cache.Kubernetes(ctx, version, runtime.GOARCH, binaries.KubernetesPrograms(), progress); err != nil {
			return err
		}
		progress("Kubernetes " + version + " is in " + cache.Dir)
	}
	return nil
}

func progress(line string) { fmt.Fprintln(os.Stderr, line) }
