// Package process runs control planes as isolated processes on the service's host.
package process

import (
	"context"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// Planes' user ids come from a range that neither distributions nor systemd allocate.
const (
	firstUser = 0x70000000
	userCount = 1 << 24
)

// stopGrace is the time that a plane's programs get to stop.
const stopGrace = 15 * time.Second

// limits keep one plane from exhausting the host's memory or processes. The front door limits its CPU use.
var limits = cgroup.Limits{MemoryBytes: min(8<<30, hostMemory()/2), Pids: 4096}

func hostMemory() int64 {
	var info syscall.Sysinfo_t
	_ = syscall.Sysinfo(&info) // It fails only for a bad pointer.
	return int64(info.Totalram) * int64(info.Unit)
}

// Runner is the plane.Runner for one host.
type Runner struct {
	Home      home.Home
	ServiceID string
	Init      string // the wetdock binary

	users sync.Mutex // held while a new plane's user is chosen
}

// DoorSocket is where the front door finds a plane's gateway.
func DoorSocket(h home.Home, id string) string {
	return filepath.Join(h.Planes(), id, "door", plane.DoorSocket)
}

func (r *Runner) sandbox(id string) sandbox.Sandbox {
	return sandbox.Sandbox{Dir: filepath.Join(r.Home.Planes(), id)}
}

// Ensure implements plane.Runner.
func (r *Runner) Ensure(ctx context.Context, d plane.Description) (plane.Report, error) {
	if d.Initialized {
		if missing := r.missingData(d.ID); missing != "" {
			// Programs that still run are left running: a backup can save the files that etcd has open.
			return plane.Report{Members: 1, Obstacle: dataLost(missing)}, nil
		}
		d.Programs = withoutEmptyStart(d.Programs)
	}
	programs, err := r.run(ctx, d)
	report := plane.Report{Programs: programs, Replacing: plane.Replacing(programs), Members: 1, Serving: 1}
	if full := disk.CheckSpace(r.Home.PlaneData(d.ID)); full != nil {
		report.Obstacle = plane.Obstacle{Reason: v1.ReasonDiskFull, Message: full.Error()}
	}
	return report, err
}

func (r *Runner) run(ctx context.Context, d plane.Description) ([]supervise.Status, error) {
	box := r.sandbox(d.ID)
	user, err := r.ensureDirs(box.Dir, d.ID)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	have, err := running(box, now)
	if err != nil {
		return nil, err
	}
	d, err = plane.NextRolloutStep(d, have, now)
	if err != nil {
		return nil, err
	}
	files := filepath.Join(box.Dir, "files")
	for name, content := range d.Files {
		if err := atomicfile.WriteDerived(filepath.Join(files, name), content, 0o640); err != nil {
			return nil, err
		}
	}
	state, err := box.Ensure(ctx, sandbox.Spec{
		Name: sandbox.Prefix(r.ServiceID) + "plane-" + d.ID, Init: r.Init, Kind: sandbox.Plane,
		Hostname: "plane-" + d.ID, User: user, Limits: limits, Programs: d.Programs,
		Mounts: append(libraryMounts(), []sandbox.Mount{
			{Source: files, Target: plane.FilesDir, ReadOnly: true},
			{Source: r.Home.Binaries(), Target: plane.BinariesDir, ReadOnly: true},
			{Source: filepath.Join(box.Dir, "data"), Target: plane.DataDir},
			{Source: filepath.Join(box.Dir, "door"), Target: plane.DoorDir},
		}...),
	})
	return state.Programs, err
}

// libraryMounts returns the mounts for builds of Kubernetes that need the host's dynamic loader, as conda-forge's do.
func libraryMounts() (mounts []sandbox.Mount) {
	for _, dir := range []string{"/lib", "/lib64", "/usr/lib", "/usr/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			mounts = append(mounts, sandbox.Mount{Source: dir, Target: dir, ReadOnly: true})
		}
	}
	return mounts
}

// ensureDirs creates the plane's directories, and returns its user. The user is stored only as the
// owner of the data directory, which is therefore set last.
func (r *Runner) ensureDirs(dir, id string) (int, error) {
	if user := owner(filepath.Join(dir, "data")); user != 0 {
		return user, nil
	}
	r.users.Lock()
	defer r.users.Unlock()
	user, err := r.freeUser(id)
	if err != nil {
		return 0, err
	}
	for _, f := range []struct {
		name string
		uid  int
		mode fs.FileMode
	}{
		{"files", 0, 0o750 | fs.ModeSetgid}, // New files inherit the plane's group.
		{"door", user, 0o700},
		{"data", user, 0o700},
	} {
		path := filepath.Join(dir, f.name)
		if err := os.MkdirAll(path, 0o700); err != nil {
			return 0, err
		}
		if err := errors.Join(os.Chmod(path, f.mode), os.Chown(path, f.uid, user)); err != nil {
			return 0, err
		}
	}
	return user, nil
}

// freeUser starts from a hash of the random id, so that two homes on one host are unlikely to choose the same user.
func (r *Runner) freeUser(id string) (int, error) {
	planes, err := os.ReadDir(r.Home.Planes())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return 0, err
	}
	taken := map[int]bool{}
	for _, p := range planes {
		taken[owner(filepath.Join(r.Home.Planes(), p.Name(), "data"))] = true
	}
	user := firstUser + int(crc32.ChecksumIEEE([]byte(id))%userCount)
	for taken[user] {
		user++
	}
	return user, nil
}

func owner(path string) int {
	var st syscall.Stat_t
	if syscall.Lstat(path, &st) != nil {
		return 0
	}
	return int(st.Uid)
}

// Logs implements plane.Runner.
func (r *Runner) Logs(ctx context.Context, w io.Writer, id, program string, lines int, follow bool) error {
	return supervise.Tail(ctx, w, r.sandbox(id).LogDir(), program, lines, follow)
}

// Etcd implements plane.Runner.
func (r *Runner) Etcd(id string) etcd.Client {
	return func(context.Context) (net.Conn, error) {
		state, err := r.sandbox(id).State()
		if err != nil || !state.Running {
			return nil, errors.Join(errors.New("the control plane does not run"), err)
		}
		return unixsock.Dial("unix", state.Path(plane.EtcdSocket))
	}
}

// EtcdMembers implements plane.Runner.
func (r *Runner) EtcdMembers(_ context.Context, id string) []plane.EtcdMember {
	free, _ := disk.Free(r.Home.PlaneData(id)) // A disk that cannot be queried counts as full.
	return []plane.EtcdMember{{Etcd: r.Etcd(id), Free: free}}
}

// Stop implements plane.Runner.
func (r *Runner) Stop(ctx context.Context, id string) error {
	return r.sandbox(id).Stop(ctx, stopGrace)
}

// Remove implements plane.Runner.
func (r *Runner) Remove(ctx context.Context, id string) error { return r.sandbox(id).Remove(ctx) }
