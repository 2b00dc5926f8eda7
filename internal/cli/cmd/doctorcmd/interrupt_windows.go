package doctorcmd

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startInterruptible starts a command in a process group of its own, and returns a function that sends Ctrl-Break to that group.
// It is the only signal that Windows can send to one group, and Go programs treat it as Ctrl-C.
func startInterruptible(cmd *exec.Cmd) (func(selfInterrupted bool), error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	return func(bool) { _ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(cmd.Process.Pid)) }, cmd.Start()
}
