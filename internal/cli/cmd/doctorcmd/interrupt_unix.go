//go:build unix

package doctorcmd

import (
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// startInterruptible starts a command, and returns what sends it the signal of Ctrl-C.
// That takes whether this process was itself interrupted.
func startInterruptible(cmd *exec.Cmd) (func(alsoUs bool), error) {
	if !inForeground() {
		// In a group of its own, the programs that a script runs hear the signal too.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		return func(bool) { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGINT) }, cmd.Start()
	}
	// It must stay in the terminal's group to ask questions, and so gets a real Ctrl-C by itself. A second would make it quit rudely.
	return func(alsoUs bool) {
		if !alsoUs {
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
