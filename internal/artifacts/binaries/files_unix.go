//go:build unix

package binaries

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// Reading is enough for a sync, and cannot make another goroutine's exec fail with "text file busy".
const syncAccess = os.O_RDONLY

// identity returns a key that changes when the file is replaced or modified.
func identity(_ string, info fs.FileInfo) string {
	st := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%d:%d:%d:%d", st.Dev, st.Ino, info.Size(), info.ModTime().UnixNano())
}

// linkable reports whether a hard link is as good as a copy: all can run the file, and only root can change it.
func linkable(info fs.FileInfo) bool {
	return info.Sys().(*syscall.Stat_t).Uid == 0 && info.Mode()|0o200 == 0o755
}
