package disk

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// smallDisk gives the test's thread its own mount namespace, which is destroyed with the thread, and returns an empty tmpfs.
func smallDisk(t *testing.T, options string) string {
	t.Helper()
	runtime.LockOSThread()
	must(t, unix.Unshare(unix.CLONE_NEWNS))
	must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	dir := t.TempDir()
	must(t, unix.Mount("test", dir, "tmpfs", 0, options))
	t.Cleanup(func() { _ = unix.Unmount(dir, unix.MNT_DETACH) })
	return dir
}

func TestNothingIsDeletedThroughALinkOrAMount(t *testing.T) {
	dir := smallDisk(t, "size=1m")
	must(t, unix.Mount("", dir, "", unix.MS_SHARED, ""))
	outside, target := filepath.Join(dir, "outside"), filepath.Join(dir, "target")
	precious := filepath.Join(outside, "inner", "precious")
	must(t, os.MkdirAll(filepath.Dir(precious), 0o700))
	must(t, unix.Mount("test", filepath.Dir(precious), "tmpfs", 0, ""))
	must(t, os.WriteFile(precious, nil, 0o600))
	for _, whole := range []bool{false, true} {
		point := filepath.Join(target, "point")
		must(t, errors.Join(os.MkdirAll(point, 0o700), os.Symlink(outside, filepath.Join(target, "link")),
			unix.Mount(outside, point, "", unix.MS_BIND|unix.MS_REC, "")))
		must(t, map[bool]func(string) error{false: Empty, true: Erase}[whole](target))
		if entries, err := os.ReadDir(target); len(entries) > 0 || (err != nil) != whole {
			t.Errorf("whole %t: left %v, %v", whole, entries, err)
		}
		_, err := os.Stat(precious)
		must(t, err)
	}
	must(t, errors.Join(Erase(target), Empty(target)))
}

func TestImmutableFilesAreErased(t *testing.T) {
	target := filepath.Join(t.TempDir(), "target")
	must(t, errors.Join(os.Mkdir(target, 0o700), os.WriteFile(filepath.Join(target, "file"), nil, 0o600)))
	for _, path := range []string{filepath.Join(target, "file"), target} {
		f, err := os.Open(path)
		must(t, err)
		flags, err := unix.IoctlGetUint32(int(f.Fd()), unix.FS_IOC_GETFLAGS)
		must(t, errors.Join(err, unix.IoctlSetPointerInt(int(f.Fd()), unix.FS_IOC_SETFLAGS, int(flags|0x10)), f.Close()))
	}
	must(t, Erase(target))
}

func TestTheReserveIsReleasedAndRestored(t *testing.T) {
	dir := smallDisk(t, "size=320m")
	expect := func(when string, full, reserve bool) {
		t.Helper()
		must(t, EnsureReserve(dir))
		if _, err := os.Stat(dir + "/reserve"); (CheckSpace(dir) != nil) != full || (err == nil) != reserve {
			t.Errorf("%s: space %v, reserve %v", when, CheckSpace(dir), err)
		}
	}
	expect("at first", false, true)
	filler, err := os.Create(dir + "/filler")
	must(t, err)
	defer filler.Close()
	free, err := Free(dir)
	must(t, errors.Join(err, unix.Fallocate(int(filler.Fd()), 0, 0, free)))
	expect("when full", true, false)
	expect("while only the reserve's space is free", true, false)
	must(t, filler.Truncate(0))
	expect("with free space again", false, true)
}

func TestADiskWithoutInodesIsFull(t *testing.T) {
	if CheckSpace(smallDisk(t, "size=1g,nr_inodes=8")) == nil {
		t.Error("it has free space")
	}
}

func TestAPreallocatedFileGrowsOnAFullDisk(t *testing.T) {
	dir := smallDisk(t, "size=8m")
	must(t, errors.Join(os.WriteFile(dir+"/db", []byte("data"), 0o600), os.Truncate(dir+"/db", 1<<20), Preallocate(dir, "db", 2<<20)))
	if content, err := os.ReadFile(dir + "/db"); len(content) != 1<<20 || string(content[:4]) != "data" {
		t.Fatalf("it has changed: %d bytes, %v", len(content), err)
	}
	if err := os.WriteFile(dir+"/filler", make([]byte, 8<<20), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	db, err := os.OpenFile(dir+"/db", os.O_WRONLY, 0)
	must(t, err)
	defer db.Close()
	must(t, db.Truncate(16<<20)) // As etcd grows it.
	_, err = db.WriteAt(make([]byte, 3<<20), 0)
	must(t, err)
}

func TestPreallocateStaysInItsDirectory(t *testing.T) {
	dir, outside := t.TempDir(), filepath.Join(t.TempDir(), "file")
	must(t, errors.Join(os.WriteFile(outside, nil, 0o600), os.Symlink(outside, dir+"/link"), unix.Mkfifo(dir+"/pipe", 0o600)))
	if Preallocate(dir, "link", 1<<20) == nil {
		t.Error("it follows a link to the outside")
	}
	must(t, errors.Join(Preallocate(dir, "pipe", 1<<20), Preallocate(dir, "missing", 1<<20), Preallocate(dir+"/missing", "db", 1<<20)))
}
