package main

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"testing/fstest"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

func TestTheTestsDefaultIgnoresWhatElseTheCacheHolds(t *testing.T) {
	cache, dirs := t.TempDir(), map[string]string{}
	for _, version := range []string{"1.34.3", "1.34.9", "1.37.3"} {
		dirs[version] = filepath.Join(cache, "kubernetes", "linux-"+runtime.GOARCH, version)
		if err := os.CopyFS(dirs[version], fstest.MapFS{"kube-apiserver": {Data: []byte("program"), Mode: 0o755}}); err != nil {
			t.Fatal(err)
		}
	}
	for _, want := range []string{"1.34.9", "1.34.3"} {
		if err := linkTestCache(cache, []string{dirs[want]}); err != nil {
			t.Fatal(err)
		}
		if got, _, err := (binaries.Cache{Dir: filepath.Join(cache, "tests")}).Resolve(t.Context(), ""); got != want {
			t.Errorf("the default is %q (%v), want %s", got, err, want)
		}
	}
}
