package cli

import (
	"fmt"
	"io"
	"os"
	"runtime"
)

// secretStdout returns standard output for printing a credential or a key. A shell's > makes a file that
// everyone may read, so such a file is first closed to all but its owner.
func (a *App) secretStdout() io.Writer {
	file, ok := a.Stdout.(*os.File)
	if !ok || runtime.GOOS == "windows" { // There, a file inherits its directory's access list.
		return a.Stdout
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() && info.Mode().Perm()&0o077 != 0 {
		if err := file.Chmod(0o600); err != nil {
			a.report.warn(fmt.Sprintf("others may read the file that this secret goes to, and its mode cannot be changed (%v)", err))
		}
	}
	return a.Stdout
}
