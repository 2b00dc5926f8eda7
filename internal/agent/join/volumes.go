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

// eraseOrdered erases the volumes that the service's order names. An order that cannot be read names none.
func eraseOrdered(dir state.Dir) (err error) {
	var order state.Order
	if atomicfile.ReadJSON(dir.Order(), &order) != nil {
		return nil //nolint:nilerr // To keep them is safe.
	}
	for _, name := range order.EraseVolumes {
		if ondisk.IsName(name) {
			err = errors.Join(err, disk.Erase(filepath.Join(dir.Volumes(), name)))
		}
	}
	return err
}

// holdsOnlyVolumes reports whether all in the directory is what an earlier membership left for this one.
func holdsOnlyVolumes(dir state.Dir) bool {
	entries, err := os.ReadDir(dir.Volumes())
	for _, entry := range entries {
		if !ondisk.IsName(entry.Name()) && entry.Name() != "lost+found" {
			return false
		}
	}
	return err == nil
}

// keptVolumes is empty if the machine holds none.
func keptVolumes(dir state.Dir) string {
	names, _ := ondisk.List(dir.Volumes()) // They are kept whether or not they can be counted.
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("Volumes are kept in %s (%d). They return if this machine joins again under its name. To see and delete them, run here: sudo wetdock volume list", dir.Volumes(), len(names))
}
