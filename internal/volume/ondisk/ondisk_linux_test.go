package ondisk

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var one, two = "pvc-" + strings.Repeat("1", 36), "pvc-" + strings.Repeat("2", 36)

func createFiles(t *testing.T, paths ...string) {
	for _, path := range paths {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAMachineGoesWithItsLastVolume(t *testing.T) {
	m := Machines(t.TempDir())
	createFiles(t, m.Path("oldmachine", one)+"/data", m.Path("oldmachine", two)+"/data",
		m.dir("oldmachine", "root/var/log/x"), m.dir("oldmachine", "logs/x"), m.dir("newmachine", "root/etc/x"))
	if err := errors.Join(m.SetOwner("oldmachine", Owner{NodeName: "dev-2"}), m.Clear("oldmachine")); err != nil {
		t.Fatal(err)
	}
	if names, _ := m.Volumes("oldmachine"); !slices.Equal(names, []string{one, two}) ||
		!m.OnlyVolumes("oldmachine") || m.Owner("oldmachine").NodeName != "dev-2" {
		t.Fatalf("after Clear, the machine has %q and %+v", names, m.Owner("oldmachine"))
	}
	if err := errors.Join(m.Move(one, "oldmachine", "newmachine"), m.Erase("oldmachine", two)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(m.Path("newmachine", one) + "/data"); err != nil || !slices.Equal(m.IDs(), []string{"newmachine"}) {
		t.Errorf("machines %q; the moved volume: %v", m.IDs(), err)
	}
	if err := m.Erase("newmachine", one); err != nil || !m.Exists("newmachine") {
		t.Errorf("a machine in use went with its last volume: %v", err)
	}
}

func TestNoLinkIsFollowedOutOfAMachine(t *testing.T) {
	m, outside := Machines(t.TempDir()), t.TempDir()
	file := filepath.Join(outside, "wetdock/volumes", one, "data")
	createFiles(t, file, m.dir("machineaaa", "root/var/x"))
	if err := errors.Join(os.Symlink(outside, m.dir("machineaaa", "root/var/lib")),
		m.Erase("machineaaa", one), m.Clear("machineaaa")); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(file); err != nil || m.Exists("machineaaa") {
		t.Errorf("the file outside: %v; the machine exists: %t", err, m.Exists("machineaaa"))
	}
}
