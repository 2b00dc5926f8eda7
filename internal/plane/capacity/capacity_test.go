package capacity

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/disk"
)

const mib = 1 << 20

func TestNothingNewEatsIntoTheReserve(t *testing.T) {
	plane, machine := Demand{Planes: 1}, Demand{Machines: 1}
	for name, c := range map[string]struct {
		wanted, starting Demand
		space, memory    int64 // free, in MiB, beside reserves of 1000 and 500
		want             string
	}{
		"a plane that just fits":       {plane, Demand{}, 1160, 800, "<nil>"},
		"a plane short of disk":        {plane, Demand{}, 1159, 800, "the disk that holds /home has too little free space: this needs 160 MiB, and 1000 MiB are reserved"},
		"a plane short of memory":      {plane, Demand{}, 1160, 799, "too little free memory: this needs 300 MiB, and 500 MiB are reserved"},
		"a machine short of memory":    {machine, Demand{}, 9000, 699, "this needs 200 MiB"},
		"a plane beside one starting":  {plane, plane, 9000, 1099, "clusters that are starting need 300 MiB"},
		"a host that gives no figures": {plane, Demand{}, -1, -1, "<nil>"},
	} {
		err := decide("/home", c.wanted, c.starting, resource{c.space * mib, 1000 * mib}, resource{c.memory * mib, 500 * mib})
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestWritersStopAboveTheEvictionThreshold(t *testing.T) {
	runtime.LockOSThread() // The mounts disappear with the thread.
	h := home.Home(t.TempDir())
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Mount("test", string(h), "tmpfs", 0, "size=1m")); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Unmount(string(h), unix.MNT_DETACH) }()
	for name, c := range map[string]struct {
		wrap          func(home.Home, io.Writer) io.Writer
		size, written int64 // in MiB
	}{
		"an image or a backup":                {Writer, 768 + 20, 16},
		"the same within the reserve":         {Writer, 700, 0},
		"a last backup":                       {PriorityWriter, 576 + 20, 16},
		"a small one below the eviction line": {PriorityWriter, 200, 8},
	} {
		if err := unix.Mount("", string(h), "", unix.MS_REMOUNT, fmt.Sprintf("size=%dm", c.size)); err != nil {
			t.Fatal(err)
		}
		file, err := os.Create(string(h) + "/file")
		if err != nil {
			t.Fatal(err)
		}
		for w := c.wrap(h, file); err == nil; {
			_, err = w.Write(make([]byte, mib))
		}
		free, _ := disk.Free(string(h))
		if _, reserved := errors.AsType[*ReserveError](err); !reserved || c.size-free/mib != c.written {
			t.Errorf("%s: stopped after %d MiB, want %d: %v", name, c.size-free/mib, c.written, err)
		}
		if err := errors.Join(file.Close(), os.Remove(file.Name())); err != nil {
			t.Fatal(err)
		}
	}
}
