package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

// The init gets two descriptors. It waits on the socket for one byte, which means that it is in the state file and in
// its cgroup. If the starter dies before that, the init exits. The init answers with ready, or with an error message.
const (
	socketFD = 3
	dirFD    = 4
	ready    = "ready"
)

func (k Kind) cloneFlags() uintptr {
	switch {
	case k.hasRoot():
		return unix.CLONE_NEWNET | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS
	case k == Network:
		return unix.CLONE_NEWNET
	}
	return 0
}

// start needs a stopped sandbox. After an error, the caller cleans up with stop.
func (s Sandbox) start(ctx context.Context, spec Spec, group cgroup.Group) error {
	boot, err := bootID()
	if err != nil {
		return err
	}
	// Other users of the host must not reach a machine's set-user-id files.
	if err := os.Chmod(s.Dir, 0o700); err != nil {
		return err
	}
	st := sandboxState{Format: format, Boot: boot, Spec: staticSpecOf(spec), Cgroup: group}
	if err := errors.Join(save(s.Dir, stateFile, st), save(s.Dir, programsFile, newDesiredPrograms(spec.Programs))); err != nil {
		return err
	}
	// If the state file was lost, the old programs must not keep running beside the new ones.
	if err := group.Destroy(ctx); err != nil {
		return err
	}
	var socket *os.File
	var pid int
	steps, named := stepsOf[spec.Kind]
	if err := steps.spawn.RunIf(named, func() (err error) { socket, pid, err = s.spawn(spec); return err }); err != nil {
		return err
	}
	defer socket.Close()
	var alive bool
	st.Init, alive = identify(pid)
	if !alive {
		return s.diedEarly()
	}
	st.Limits = &spec.Limits
	if err := save(s.Dir, stateFile, st); err != nil {
		return err
	}
	if err := steps.confine.RunIf(named, func() error { return group.Create(ctx, pid, spec.Limits) }); err != nil {
		if !st.Init.alive() {
			return errors.Join(s.diedEarly(), err)
		}
		return err
	}
	return s.release(ctx, socket)
}

// spawn starts the init, which then waits on the returned socket.
func (s Sandbox) spawn(spec Spec) (_ *os.File, pid int, _ error) {
	dir, err := os.OpenFile(s.Dir, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, 0, err
	}
	defer dir.Close()
	log, err := s.openInitLog()
	if err != nil {
		return nil, 0, err
	}
	defer log.Close()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, 0, os.NewSyscallError("socketpair", err)
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "init"), os.NewFile(uintptr(pair[1]), "starter")
	defer theirs.Close()

	cmd := exec.Command(spec.Init, "internal", "sandbox", spec.Name)
	cmd.Dir = s.Dir
	cmd.Env = []string{supervise.DefaultPath, "GOMAXPROCS=1"}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{theirs, dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: spec.Kind.cloneFlags()}
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, 0, fmt.Errorf("start the init: %w", err)
	}
	go func() { _ = cmd.Wait() }() // The goroutine reaps the init when it exits.
	return ours, cmd.Process.Pid, nil
}

// openInitLog keeps the output of earlier inits, which is short unless they crashed many times.
func (s Sandbox) openInitLog() (*os.File, error) {
	if err := os.MkdirAll(s.LogDir(), 0o700); err != nil {
		return nil, err
	}
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(s.initLogPath()); err == nil && info.Size() > 1<<20 {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(s.initLogPath(), flags, 0o600)
}

func (s Sandbox) initLogPath() string { return filepath.Join(s.LogDir(), initLog+".log") }

// release lets the init proceed, and waits for the outcome of its set-up.
func (s Sandbox) release(ctx context.Context, socket *os.File) error {
	ctx, cancel := context.WithTimeout(ctx, initTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) })()
	_, _ = socket.Write([]byte{1}) // A failure shows as a missing answer.
	answer, _ := io.ReadAll(io.LimitReader(socket, 16<<10))
	switch {
	case string(answer) == ready:
		return nil
	case len(answer) > 0:
		return errors.New(string(answer))
	case ctx.Err() != nil:
		return fmt.Errorf("wait for the init: %w", ctx.Err())
	}
	return s.diedEarly()
}

func (s Sandbox) diedEarly() error {
	return fmt.Errorf("the init ended before it was ready; see %s, and check that the limits are not too low", s.initLogPath())
}
