package doctorcmd

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startInterruptible starts a command in a group of its own, and returns what sends that Ctrl-Break:
// the one signal that Windows can aim, and that Go programs take for Ctrl-C.
func startInterruptible(cmd *exec.Cmd) (func(alsoUs bool), error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
	return func(bool) { _ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, uint32(cmd.Process.Pid)) }, cmd.Start()
}
