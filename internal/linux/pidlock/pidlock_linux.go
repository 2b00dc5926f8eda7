// Package pidlock lets one process own a directory, and lets other processes ask the kernel which process that is.
package pidlock

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// HeldError says that another process has the lock.
type HeldError struct{ PID int }

func (e *HeldError) Error() string { return fmt.Sprintf("held by process %d", e.PID) }

// Acquire takes the lock, and holds it until it is closed or the process exits. Children do not inherit it. The holder
// must not call Holder or Stop, since closing any descriptor of the file releases the lock.
func Acquire(path string) (io.Closer, error) {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.FcntlFlock(f.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}); err != nil {
		f.Close()
		if pid, held, _ := Holder(path); held {
			return nil, &HeldError{PID: pid}
		}
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return f, nil
}

// Holder reports whether the lock is held, and by which process. The pid is 0 for a process in another PID namespace.
func Holder(path string) (pid int, held bool, err error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, false, nil
	}
	if err != nil {
		return 0, false, err
	}
	defer f.Close()
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(f.Fd(), unix.F_GETLK, &lock); err != nil {
		return 0, false, err
	}
	return int(lock.Pid), lock.Type != unix.F_UNLCK, nil
}

// Stop sends SIGTERM to the holder, kills it after grace, and returns once the lock is free.
func Stop(ctx context.Context, path string, grace time.Duration) error {
	deadline := time.Now().Add(grace)
	for signalled := 0; ; {
		pid, held, err := Holder(path)
		switch {
		case err != nil || !held:
			return err
		case pid <= 0:
			return fmt.Errorf("%s is held by a process in another PID namespace; stop it there", path)
		case time.Now().After(deadline):
			signal(path, pid, unix.SIGKILL)
		case signalled != pid:
			signal(path, pid, unix.SIGTERM)
			signalled = pid
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

// TakeOver repeats Stop and Acquire until it has the lock. A holder that execs another binary drops the lock for a
// moment, and so would escape a single Stop.
func TakeOver(ctx context.Context, path string, grace time.Duration) (io.Closer, error) {
	for {
		if err := Stop(ctx, path, grace); err != nil {
			return nil, err
		}
		lock, err := Acquire(path)
		if _, held := errors.AsType[*HeldError](err); !held {
			return lock, err
		}
	}
}

// signal takes a handle on the process and then checks the lock again, so that it never signals a reused pid.
func signal(path string, pid int, sig unix.Signal) {
	process, err := os.FindProcess(pid)
	if err != nil {
		return
	}
	if now, held, _ := Holder(path); held && now == pid {
		_ = process.Signal(sig) // The process may have just exited.
	}
	_ = process.Release()
}
