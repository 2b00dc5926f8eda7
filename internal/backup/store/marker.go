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

// markerFile distinguishes a store from the empty mount point that remains when its file system is not mounted.
const markerFile = ".wetdock-store"

func (d Directory) readMarker() string {
	text, _ := os.ReadFile(filepath.Join(d.Dir, markerFile)) // An unreadable marker counts as missing.
	if id := strings.TrimSpace(string(text)); randomid.Valid(id) {
		return id
	}
	return ""
}

// Mark returns the ID in the directory's marker file, and writes that file if it is missing.
func (d Directory) Mark() (string, error) {
	if id := d.readMarker(); id != "" {
		return id, nil
	}
	id := randomid.New()
	return id, d.wrapError(atomicfile.Write(filepath.Join(d.Dir, markerFile), []byte(id+"\n"), 0o600))
}

// NotMounted returns the error for a directory that is not the chosen store.
func (d Directory) NotMounted() error {
	return fmt.Errorf("the store %s is unreachable: the directory is not the one that was chosen (its file %s is missing or differs); "+
		"mount it, or choose a directory with wetdock backup store", d.Dir, markerFile)
}

// LooksUnmounted reports whether the directory is empty, is on its parent's file system, and was not made by Create.
func (d Directory) LooksUnmounted() bool {
	var own, parent syscall.Stat_t
	if syscall.Stat(d.Dir, &own) != nil || syscall.Stat(filepath.Dir(d.Dir), &parent) != nil {
		return true
	}
	entries, _ := os.ReadDir(d.Dir) // An unreadable directory counts as empty.
	return len(entries) == 0 && own.Dev == parent.Dev && own.Mode&0o777 != 0o700
}
