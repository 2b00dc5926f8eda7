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

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/unixsock"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// What a bench holds, besides its programs.
const (
	benchSnapshot = "snapshot"
	benchData     = "data"
	benchSocket   = "client.sock"
)

// Workshop says how a snapshot is worked on.
type Workshop struct {
	// Programs is laid out as a binaries.Store is.
	Programs string
	// Member is the one whose etcd gets the data, as a cluster of its own.
	Member int
	// User, unless zero, walls the work off. A snapshot was written by a plane, so the programs that
	// read it run as that plane's user, with the bench for their root and no network.
	User int
}

// A bench is a folder in which a snapshot becomes a plane's data. The programs that run there die with this one.
type bench struct {
	Workshop
	dir string
}

// path is where the bench's programs find one of its files.
func (b bench) path(name string) string {
	if b.User != 0 {
		return "/" + name
	}
	return filepath.Join(b.dir, name)
}

func (b bench) furnish(s plane.Snapshot) error {
	if err := errors.Join(os.Mkdir(b.dir, 0o700), b.handOver(b.dir)); err != nil {
		return err
	}
	for _, name := range []string{plane.Etcd, plane.EtcdTool} {
		if err := b.addProgram(name, filepath.Join(b.Programs, s.Programs[name].Rel())); err != nil {
			return err
		}
	}
	return b.add(benchSnapshot, s)
}

func (b bench) addProgram(name, path string) error {
	if b.User == 0 {
		return os.Symlink(path, filepath.Join(b.dir, name))
	}
	program, err := os.Open(path)
	if err != nil {
		return err
	}
	defer program.Close()
	// A child that is forked meanwhile would hold the file open for writing, and so keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return b.add(name, program)
}

func (b bench) handOver(path string) error {
	if b.User == 0 {
		return nil
	}
	return os.Lchown(path, b.User, b.User)
}

func (b bench) add(name string, content io.Reader) error {
	f, err := os.OpenFile(filepath.Join(b.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, b.handOver(f.Name()), f.Close())
}

func (b bench) unpack(ctx context.Context, bump int64) error {
	err := b.run(ctx, plane.EtcdTool, append([]string{
		"snapshot", "restore", b.path(benchSnapshot), "--data-dir=" + b.path(benchData), fmt.Sprint("--bump-revision=", bump), "--mark-compacted",
	}, plane.EtcdIdentity(b.Member)...)...)
	return errors.Join(err, os.Remove(filepath.Join(b.dir, benchSnapshot)))
}

// serve runs an etcd on the data for as long as use takes.
func (b bench) serve(ctx context.Context, use func(context.Context, etcd.Client) error) error {
	running, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(errors.Join(errors.New("etcd cannot serve this data"), b.run(running, plane.Etcd, append([]string{
			"--data-dir=" + b.path(benchData), "--listen-client-urls=unix://" + b.path(benchSocket), "--advertise-client-urls=unix://" + b.path(benchSocket),
			"--listen-peer-urls=unix://" + b.path("peer.sock"), "--heartbeat-interval=10", "--election-timeout=50", "--log-level=error",
			fmt.Sprint("--quota-backend-bytes=", int64(32<<30)),
		}, plane.EtcdIdentity(b.Member)...)...)))
	}()
	defer func() {
		stop(nil)
		<-ended
	}()
	client := etcd.Client(func(context.Context) (net.Conn, error) {
		return unixsock.Dial("unix", filepath.Join(b.dir, benchSocket))
	})
	for _, err := client.Status(running); err != nil; _, err = client.Status(running) {
		if !pause.For(running, 20*time.Millisecond) {
			return context.Cause(running)
		}
	}
	return use(running, client)
}

func (b bench) run(ctx context.Context, program string, args ...string) error {
	// The signal for a parent's death goes by its thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, b.path(program), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", []string{"GOGC=50"}, 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if attr := cmd.SysProcAttr; b.User != 0 {
		attr.Chroot, attr.Cloneflags, attr.Credential = b.dir, syscall.CLONE_NEWNET, &syscall.Credential{Uid: uint32(b.User), Gid: uint32(b.User)}
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		said := strings.TrimSpace(string(output))
		return fmt.Errorf("%s: %w: %s", program, err, said[max(0, len(said)-400):])
	}
	return nil
}
