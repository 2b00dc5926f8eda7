//go:build unix

package kubectlcmd

import (
	"fmt"
	"os"
	"syscall"
)

// handOver replaces this process with a program, which so gets its terminal, signals and exit code.
func handOver(path string, args []string) error {
	return fmt.Errorf("run %s: %w", path, syscall.Exec(path, append([]string{path}, args...), os.Environ()))
}
