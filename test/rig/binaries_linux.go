package rig

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

// Minor is the default Kubernetes minor of a service in the tests.
var Minor = "1.34"

// Source is a directory with Kubernetes binaries, which is passed to the shared service of the end-to-end tests.
var Source string

// Checkout is the directory that holds go.mod, found from the working directory.
func Checkout(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	for ; err == nil && dir != "/"; dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	t.Fatal("these tests must start inside the checkout; run them with make")
	return ""
}

// Built returns the path of a file that make setup or make build produces, such as "bin/wetdock".
func Built(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Checkout(t), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("run make setup build first: %v", err)
	}
	return path
}

// Cache is the directory that make setup fills.
func Cache() string { return cmp.Or(os.Getenv("WETDOCK_CACHE"), "/var/cache/wetdock") }

// ServiceCache is the cache that a service of the tests gets. It holds one patch of each minor up to Minor, and no other.
func ServiceCache() string { return filepath.Join(Cache(), "tests") }

// Upstream returns the path of a cached Kubernetes binary of the default minor, such as "kubectl".
func Upstream(t testing.TB, name string) string {
	t.Helper()
	cache := binaries.Cache{Dir: ServiceCache(), Source: Source}
	version, _, err := cache.Resolve(context.Background(), Minor)
	if err != nil {
		t.Fatalf("run make setup first: %v", err)
	}
	paths, err := cache.Kubernetes(context.Background(), version, runtime.GOARCH, []string{name}, nil)
	if err != nil {
		t.Fatalf("run make setup first: %v", err)
	}
	return paths[name]
}
