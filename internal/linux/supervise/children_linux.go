package supervise

import (
	"errors"
	"os/exec"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// children tracks the processes whose exit status a runner is waiting for.
type children struct {
	mu   sync.Mutex // held across a fork, so that no child is ever seen before it is listed
	pids map[int]bool
}

func (c *children) start(cmd *exec.Cmd) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return err
	}
	if c.pids == nil {
		c.pids = map[int]bool{}
	}
	c.pids[cmd.Process.Pid] = true
	return nil
}

// wait returns once the child has exited. Until then it calls notify each time that the child is suspended or resumed.
func (c *children) wait(cmd *exec.Cmd, notify func(suspended bool)) {
	const stopped, continued = 5, 6 // CLD_STOPPED and CLD_CONTINUED
	for pid := cmd.Process.Pid; ; {
		var info unix.Siginfo
		err := unix.Waitid(unix.P_PID, pid, &info, unix.WEXITED|unix.WSTOPPED|unix.WCONTINUED|unix.WNOWAIT, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || info.Code != stopped && info.Code != continued {
			break
		}
		// This consumes the stop or continue event, which may be a newer one, and leaves an exit to cmd.Wait.
		if unix.Waitid(unix.P_PID, pid, &info, unix.WSTOPPED|unix.WCONTINUED|unix.WNOHANG, nil) == nil {
			notify(info.Code == stopped)
		}
	}
	_ = cmd.Wait() // The outcome is in cmd.ProcessState.
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pids, cmd.Process.Pid)
}

// ReapOrphans reaps every dead child that is not one of the programs. Only an init may call it, on SIGCHLD. In any other
// process it would steal exit statuses from os/exec.
func (s *Supervisor) ReapOrphans() {
	for s.children.reapOne() {
	}
}

// reapOne reports whether there was a dead child.
func (c *children) reapOne() bool {
	c.mu.Lock()
	pid := peekDeadChild()
	listed := c.pids[pid]
	if pid != 0 && !listed {
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
	}
	c.mu.Unlock()
	if listed {
		time.Sleep(time.Millisecond) // This child hides any other dead children until its runner has reaped it.
	}
	return pid != 0
}

// peekDeadChild returns the pid of a dead child without reaping it, or 0.
func peekDeadChild() int {
	var info unix.Siginfo
	if unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil) != nil {
		return 0
	}
	// The pid is the first field of a pointer-aligned union that unix.Siginfo does not expose.
	type childInfo struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	return int((*childInfo)(unsafe.Pointer(&info)).pid)
}
