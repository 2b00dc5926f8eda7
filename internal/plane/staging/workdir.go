package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/wetdock/wetdock/internal/base/poll"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// The files in a work directory, besides the binaries.
const (
	workSnapshot = "snapshot"
	workData     = "data"
	workSocket   = "client.sock"
)

// Options says how to process a snapshot.
type Options struct {
	// BinariesDir is the directory of a binaries.Store.
	BinariesDir string
	// Member is the member whose etcd gets the data, as a single-member cluster.
	Member int
	// User, unless zero, isolates the work. A plane wrote the snapshot, so the processes that read it run as that
	// plane's user, chrooted to the work directory and with no network.
	User int
}

// A workDir is a directory in which a snapshot becomes a plane's data. The processes that run there die with this process.
type workDir struct {
	Options
	dir string
}

// path returns the path under which the processes in the work directory see one of its files.
func (b workDir) path(name string) string {
	if b.User != 0 {
		return "/" + name
	}
	return filepath.Join(b.dir, name)
}

func (b workDir) setUp(s plane.Snapshot) error {
	if err := errors.Join(os.Mkdir(b.dir, 0o700), b.chown(b.dir)); err != nil {
		return err
	}
	for _, name := range []string{plane.Etcd, plane.EtcdTool} {
		if err := b.addBinary(name, filepath.Join(b.BinariesDir, s.Binaries[name].Rel())); err != nil {
			return err
		}
	}
	return b.add(workSnapshot, s)
}

func (b workDir) addBinary(name, path string) error {
	if b.User == 0 {
		return os.Symlink(path, filepath.Join(b.dir, name))
	}
	binary, err := os.Open(path)
	if err != nil {
		return err
	}
	defer binary.Close()
	// A child that is forked meanwhile would hold the file open for writing, so that it could not be executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return b.add(name, binary)
}

func (b workDir) chown(path string) error {
	if b.User == 0 {
		return nil
	}
	return os.Lchown(path, b.User, b.User)
}

func (b workDir) add(name string, content io.Reader) error {
	f, err := os.OpenFile(filepath.Join(b.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, b.chown(f.Name()), f.Close())
}

func (b workDir) unpack(ctx context.Context, bump int64) error {
	err := b.run(ctx, plane.EtcdTool, append([]string{
		"snapshot", "restore", b.path(workSnapshot), "--data-dir=" + b.path(workData),
		fmt.Sprint("--bump-revision=", bump), "--mark-compacted",
	}, plane.EtcdIdentity(b.Member)...)...)
	return errors.Join(err, os.Remove(filepath.Join(b.dir, workSnapshot)))
}

// serve runs an etcd on the data until use returns.
func (b workDir) serve(ctx context.Context, use func(context.Context, etcd.Client) error) error {
	running, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(errors.Join(errors.New("etcd cannot serve this data"), b.run(running, plane.Etcd, append([]string{
			"--data-dir=" + b.path(workData),
			"--listen-client-urls=unix://" + b.path(workSocket), "--advertise-client-urls=unix://" + b.path(workSocket),
			"--listen-peer-urls=unix://" + b.path("peer.sock"), "--heartbeat-interval=10", "--election-timeout=50", "--log-level=error",
			fmt.Sprint("--quota-backend-bytes=", int64(32<<30)),
		}, plane.EtcdIdentity(b.Member)...)...)))
	}()
	defer func() {
		stop(nil)
		<-ended
	}()
	client := etcd.Client(func(context.Context) (net.Conn, error) {
		return unixsock.Dial("unix", filepath.Join(b.dir, workSocket))
	})
	err := poll.Until(running, 20*time.Millisecond, poll.NoTimeout, func() error {
		_, err := client.Status(running)
		return err
	})
	if err != nil {
		return context.Cause(running)
	}
	return use(running, client)
}

func (b workDir) run(ctx context.Context, binary string, args ...string) error {
	// Pdeathsig is sent when the parent thread exits.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, b.path(binary), args...)
	cmd.Dir = "/"
	cmd.Env = []string{"GOGC=50"}
	cmd.WaitDelay = 30 * time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if attr := cmd.SysProcAttr; b.User != 0 {
		attr.Chroot = b.dir
		attr.Cloneflags = syscall.CLONE_NEWNET
		attr.Credential = &syscall.Credential{Uid: uint32(b.User), Gid: uint32(b.User)}
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		text := strings.TrimSpace(string(output))
		return fmt.Errorf("%s: %w: %s", binary, err, text[max(0, len(text)-400):])
	}
	return nil
}
