//go:build unix

package kubectlcmd

import (
	"fmt"
	"os"
	"syscall"
)

// execBinary replaces this process with a binary, which then owns the terminal, the signals and the exit code.
func execBinary(path string, args []string) error {
	return fmt.Errorf("run %s: %w", path, syscall.Exec(path, append([]string{path}, args...), os.Environ()))
}
