package process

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

	"github.com/wetdock/wetdock/internal/etcd"
	"github.com/wetdock/wetdock/internal/pause"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/unixsock"
)

// What a bench holds, besides its programs.
const (
	benchSnapshot = "snapshot"
	benchData     = "data"
	benchSocket   = "client.sock"
)

// A bench is a folder in which a snapshot becomes a plane's data. A snapshot was written by a plane, so the programs
// that read it run as that plane's user, with the bench for their root and no network. They die with the service.
type bench struct {
	dir  string
	user int
}

func (b bench) furnish(programs string, s plane.Snapshot) error {
	if err := errors.Join(os.Mkdir(b.dir, 0o700), os.Chown(b.dir, b.user, b.user)); err != nil {
		return err
	}
	for _, name := range []string{plane.Etcd, plane.EtcdTool} {
		program, err := os.Open(filepath.Join(programs, s.Programs[name].Rel()))
		if err != nil {
			return err
		}
		// A child that is forked meanwhile would hold the file open for writing, and so keep it from being run.
		syscall.ForkLock.RLock()
		err = b.add(name, program)
		syscall.ForkLock.RUnlock()
		if program.Close(); err != nil {
			return err
		}
	}
	return b.add(benchSnapshot, s)
}

func (b bench) add(name string, content io.Reader) error {
	f, err := os.OpenFile(filepath.Join(b.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, content)
	return errors.Join(err, f.Chown(b.user, b.user), f.Close())
}

func (b bench) unpack(ctx context.Context, bump int64) error {
	err := b.run(ctx, plane.EtcdTool, append([]string{
		"snapshot", "restore", "/" + benchSnapshot, "--data-dir=/" + benchData, fmt.Sprint("--bump-revision=", bump), "--mark-compacted",
	}, plane.EtcdMember()...)...)
	return errors.Join(err, os.Remove(filepath.Join(b.dir, benchSnapshot)))
}

// serve runs an etcd on the data for as long as use takes.
func (b bench) serve(ctx context.Context, use func(context.Context, etcd.Client) error) error {
	running, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(errors.Join(errors.New("etcd cannot serve this data"), b.run(running, plane.Etcd, append([]string{
			"--data-dir=/" + benchData, "--listen-client-urls=unix:///" + benchSocket, "--advertise-client-urls=unix:///" + benchSocket,
			"--listen-peer-urls=unix:///peer.sock", "--heartbeat-interval=10", "--election-timeout=50", "--log-level=error",
			fmt.Sprint("--quota-backend-bytes=", int64(32<<30)),
		}, plane.EtcdMember()...)...)))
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
	cmd := exec.CommandContext(ctx, "/"+program, args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", []string{"GOGC=50"}, 30*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Chroot: b.dir, Credential: &syscall.Credential{Uid: uint32(b.user), Gid: uint32(b.user)},
		Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL,
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		said := strings.TrimSpace(string(output))
		return fmt.Errorf("%s: %w: %s", program, err, said[max(0, len(said)-400):])
	}
	return nil
}
