package preflight

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

// fakeKernel is a directory that stands for /proc/sys: tests leave the real limits alone.
type fakeKernel struct {
	t               *testing.T
	root, stateFile string
}

const (
	instances = "fs/inotify/max_user_instances"
	watches   = "fs/inotify/max_user_watches"
	boot      = "kernel/random/boot_id"
)

func newFakeKernel(t *testing.T) fakeKernel {
	k := fakeKernel{t, t.TempDir(), filepath.Join(t.TempDir(), stateFileName)}
	k.set(boot, "first")
	k.set(instances, "128")
	k.set(watches, "100000")
	return k
}

func (k fakeKernel) set(name, value string) {
	if err := atomicfile.WriteDerived(filepath.Join(k.root, name), []byte(value), 0o644); err != nil {
		k.t.Fatal(err)
	}
}

func (k fakeKernel) raise(nodes int, want ...string) {
	k.t.Helper()
	if changed, err := raise(k.root, k.stateFile, nodes); err != nil || !slices.Equal(changed, want) {
		k.t.Errorf("for %d nodes: %q, %v; want %q", nodes, changed, err, want)
	}
}

func (k fakeKernel) restore(want map[string]string) {
	k.t.Helper()
	if err := restore(k.root, k.stateFile); err != nil {
		k.t.Fatal(err)
	}
	for name, value := range want {
		if got, _ := os.ReadFile(filepath.Join(k.root, name)); string(got) != value {
			k.t.Errorf("%s is %s, want %s", name, got, value)
		}
	}
	if _, err := os.Stat(k.stateFile); err == nil {
		k.t.Error("the state file is left")
	}
}

func TestLimitsAreRaisedInStepsAndPutBack(t *testing.T) {
	k := newFakeKernel(t)
	k.raise(0)
	k.raise(2, "fs.inotify.max_user_instances from 128 to 384")
	k.raise(1)
	k.raise(50, "fs.inotify.max_user_instances from 384 to 1024", "fs.inotify.max_user_watches from 100000 to 131072")
	k.set(watches, "524288")
	for range 2 {
		k.restore(map[string]string{instances: "128", watches: "524288"})
	}
}

func TestStateFromAnEarlierBootRestoresNothing(t *testing.T) {
	k := newFakeKernel(t)
	k.raise(2, "fs.inotify.max_user_instances from 128 to 384")
	k.set(boot, "second")
	k.restore(map[string]string{instances: "384"})
}
