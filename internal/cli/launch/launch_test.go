package launch

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/base/home"
)

func TestEnvironmentKeepsOnlyWhatAServiceNeeds(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	if err := os.WriteFile("micromamba", nil, 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", "/home/someone/bin:"+dir)
	t.Setenv("WETDOCK_CACHE", "cache")
	t.Setenv("https_proxy", "http://p.example")
	before := serviceEnvironment()
	if before["WETDOCK_CACHE"] != filepath.Join(dir, "cache") || before["https_proxy"] != "http://p.example" ||
		!strings.HasSuffix(before["PATH"], ":"+dir) || strings.Contains(before["PATH"], "someone") {
		t.Errorf("the cache is %q, the proxy %q, and PATH %q", before["WETDOCK_CACHE"], before["https_proxy"], before["PATH"])
	}
	t.Setenv("SOMEONES_SECRET", "x")
	if !maps.Equal(before, serviceEnvironment()) {
		t.Error("another variable reaches the service")
	}
}

func TestUpAndDownTakeTurns(t *testing.T) {
	h := home.Home(t.TempDir())
	unlock, err := lockHome(h)
	if err != nil {
		t.Fatal(err)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	if _, err := awaitHomeLock(ctx, h, func(string) { interrupt() }); !errors.Is(err, context.Canceled) {
		t.Fatalf("Ctrl-C during the wait: %v", err)
	}
	// The first holder acts as a purge, which deletes the directory that it has locked.
	unlock, err = awaitHomeLock(t.Context(), h, func(string) {
		os.Remove(string(h))
		unlock()
	})
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	if _, err := tryLockHome(h); err == nil {
		t.Error("a third got the lock too")
	}
}

func TestPurgeLeavesADirectoryThatIsNotAHome(t *testing.T) {
	for _, name := range []string{"logs", "images"} {
		h := t.TempDir()
		if err := os.WriteFile(filepath.Join(h, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
		result := down(t.Context(), home.Home(h), true, false, true, func(string) {})
		if _, err := os.Stat(filepath.Join(h, name)); err != nil {
			t.Errorf("someone else's %s is gone (%v): %v", name, result, err)
		}
	}
}

func TestTheCommandIsLinkedWhereSudoLooks(t *testing.T) {
	const setting = "Sudo version 1.9.5p2\nValue to override user's $PATH with: "
	for settings, want := range map[string]string{
		"": localCommand,
		setting + "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin\nMore: 1": localCommand,
		setting + "/sbin:/bin:/usr/sbin:/usr/bin\nEditor: /usr/local/bin/vi":   packageCommand,
	} {
		if got := commandPath(settings); got != want {
			t.Errorf("with %q the link is %s, want %s", settings, got, want)
		}
	}
}
