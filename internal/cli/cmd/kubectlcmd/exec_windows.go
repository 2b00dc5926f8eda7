package kubectlcmd

import (
	"errors"
	"os"
	"os/exec"

	"github.com/wetdock/wetdock/internal/cli/clierr"
)

// execBinary runs a binary on this process's streams, and passes on its exit code.
func execBinary(path string, args []string) error {
	cmd := exec.Command(path, args...)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return &clierr.ExitError{Code: exit.ExitCode()}
	}
	return err
}
