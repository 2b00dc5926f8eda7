//go:build unix

package doctorcmd

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startInterruptible starts a command, and returns a function that sends it SIGINT. That function's argument reports
// whether this process was interrupted too.
func startInterruptible(cmd *exec.Cmd) (func(selfInterrupted bool), error) {
	if !inForeground() {
		// With a process group of its own, the children of a script receive the signal too.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		return func(bool) { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }, cmd.Start()
	}
	// The command must stay in the terminal's process group to prompt the user, so a real Ctrl-C reaches it directly.
	// A second signal would make it quit without cleaning up.
	return func(selfInterrupted bool) {
		if !selfInterrupted {
			_ = cmd.Process.Signal(os.Interrupt)
		}
	}, cmd.Start()
}

func inForeground() bool {
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close()
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && int32(group) == int32(syscall.Getpgrp())
}
