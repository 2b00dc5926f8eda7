// Package iostreams holds a command's standard streams, asks for confirmation, and protects secrets that are printed.
package iostreams

import (
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/wetdock/wetdock/internal/cli/progress"
)

// Streams are a command's standard streams.
type Streams struct {
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Report prints progress and warnings on Stderr.
	Report *progress.Reporter
}

// SecretStdout returns standard output for printing a credential or a key.
// A shell's > creates a file that everyone may read, so SecretStdout first restricts such a file to its owner.
func (s *Streams) SecretStdout() io.Writer {
	file, ok := s.Stdout.(*os.File)
	if !ok || runtime.GOOS == "windows" { // On Windows, a file inherits its directory's access list.
		return s.Stdout
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
		if err := file.Chmod(0o600); err != nil {
			s.Report.Warn(fmt.Sprintf("others may read the file that this secret goes to, and its mode cannot be changed (%v)", err))
		}
	}
	return s.Stdout
}
