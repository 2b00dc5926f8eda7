package binaries

import (
	"fmt"
	"io/fs"
	"os"
)

const syncAccess = os.O_RDWR

// identity returns a key that changes when the file is replaced or modified.
func identity(path string, info fs.FileInfo) string {
	return fmt.Sprintf("%s:%d:%d", path, info.Size(), info.ModTime().UnixNano())
}

func linkable(fs.FileInfo) bool { return false }
