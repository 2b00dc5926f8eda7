package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/randomid"
)

// markerFile tells a store from the empty mount point that is left when its file system is not mounted.
const markerFile = ".wetdock-store"

func (f Folder) readMarker() string {
	text, _ := os.ReadFile(filepath.Join(f.Dir, markerFile)) // One that cannot be read proves nothing either.
	if id := strings.TrimSpace(string(text)); randomid.Valid(id) {
		return id
	}
	return ""
}

// Mark returns the id in the folder's marker file, which it writes if there is none.
func (f Folder) Mark() (string, error) {
	if id := f.readMarker(); id != "" {
		return id, nil
	}
	id := randomid.New()
	return id, f.explain(atomicfile.Write(filepath.Join(f.Dir, markerFile), []byte(id+"\n"), 0o600))
}

// NotMounted is the error for a folder that is not the store that was chosen.
func (f Folder) NotMounted() error {
	return fmt.Errorf("the store %s is unreachable: the folder is not the one that was chosen (its file %s is missing or differs); "+
		"mount it, or choose a folder with wetdock backup store", f.Dir, markerFile)
}

// LooksUnmounted reports whether the folder is empty, on its parent's file system, and not one that Make made.
func (f Folder) LooksUnmounted() bool {
	var own, parent syscall.Stat_t
	if syscall.Stat(f.Dir, &own) != nil || syscall.Stat(filepath.Dir(f.Dir), &parent) != nil {
		return true
	}
	entries, _ := os.ReadDir(f.Dir) // One that cannot be read counts as empty.
	return len(entries) == 0 && own.Dev == parent.Dev && own.Mode&0o777 != 0o700
}
