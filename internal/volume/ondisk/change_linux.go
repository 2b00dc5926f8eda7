package ondisk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
)

// Clear deletes all of a stopped machine's files except its volumes. Nothing else may delete a machine's directory.
func (m Machines) Clear(id string) error {
	names, err := m.Volumes(id)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		return disk.Erase(m.dir(id))
	}
	others, err := m.otherPaths(id)
	for _, path := range others {
		err = errors.Join(err, disk.Erase(path))
	}
	return err
}

// Erase deletes one volume's data.
func (m Machines) Erase(id, name string) error {
	return m.takeFrom(id, name, disk.Erase)
}

// Move moves a volume to another machine, unless a pod on the source machine may still write to it.
func (m Machines) Move(name, from, to string) error {
	if state, err := (sandbox.Sandbox{Dir: m.dir(from)}).State(); err != nil || state.Running {
		return errors.Join(fmt.Errorf("volume %s waits until machine %s has ended; see wetdock gc", name, from), err)
	}
	root, err := os.OpenRoot(m.dir(to))
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Join(volumesPath...), 0o700); err != nil {
		return err
	}
	return m.takeFrom(from, name, func(path string) error { return os.Rename(path, m.Path(to, name)) })
}

// takeFrom calls take on a volume if it exists. A removed machine's directory is deleted with its last volume.
func (m Machines) takeFrom(id, name string, take func(path string) error) error {
	if _, err := m.Volumes(id); err != nil || !m.Has(id, name) {
		return err
	}
	removed := m.OnlyVolumes(id)
	if err := take(m.Path(id, name)); err != nil || !removed {
		return err
	}
	return m.Clear(id)
}
