package join

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// eraseRequestedVolumes erases the volumes that the service's cleanup request names. It erases none if the request cannot be read.
func eraseRequestedVolumes(dir state.Dir) (err error) {
	var request state.CleanupRequest
	if atomicfile.ReadJSON(dir.CleanupRequest(), &request) != nil {
		return nil //nolint:nilerr // Keeping the volumes is safe.
	}
	for _, name := range request.EraseVolumes {
		if ondisk.IsName(name) {
			err = errors.Join(err, disk.Erase(filepath.Join(dir.Volumes(), name)))
		}
	}
	return err
}

// holdsOnlyVolumes reports whether the volumes directory holds nothing but volumes from an earlier join.
func holdsOnlyVolumes(dir state.Dir) bool {
	entries, err := os.ReadDir(dir.Volumes())
	for _, entry := range entries {
		if !ondisk.IsName(entry.Name()) && entry.Name() != "lost+found" {
			return false
		}
	}
	return err == nil
}

// keptVolumesMessage returns a message about the volumes that the machine keeps, or "" if it has none.
func keptVolumesMessage(dir state.Dir) string {
	names, _ := ondisk.List(dir.Volumes()) // They are kept whether or not they can be counted.
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("Volumes are kept in %s (%d). They return if this machine joins again under its name. To see and delete them, run here: sudo wetdock volume list",
		dir.Volumes(), len(names))
}
