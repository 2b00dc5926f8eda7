// Package ondisk finds, moves and erases volume directories. These directories, not the API objects,
// are the source of truth for what a machine holds.
package ondisk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
)

var volumeName = regexp.MustCompile(`^pvc-[0-9a-f-]{36}$`)

// IsName reports whether wetdock could have given a volume this name. The check matters because a
// cluster's admin can choose a PersistentVolume's name, and that name becomes a path.
func IsName(name string) bool { return volumeName.MatchString(name) }

// List returns the sorted names of the volumes in a directory. A missing directory has no volumes.
func List(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if entry.IsDir() && IsName(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// Machines is the directory that has a subdirectory for each local machine. It is empty on a host without local machines.
//
// A removed machine's volumes stay in place, so that neither a crash nor a move across file systems can lose one.
type Machines string

// volumesPath is the path from a machine's directory to its volumes.
var volumesPath = []string{"root", "var", "lib", "wetdock", "volumes"}

const (
	ownerFile   = "owner.json"
	ownerFormat = 1
)

func (m Machines) dir(id string, below ...string) string {
	return filepath.Join(append([]string{string(m), id}, below...)...)
}

// Path is a volume's directory.
func (m Machines) Path(id, name string) string { return filepath.Join(m.dir(id, volumesPath...), name) }

// IDs lists the machines that have a directory.
func (m Machines) IDs() []string { return home.IDsIn(string(m)) }

// Exists reports whether a machine has a directory. It returns true if that cannot be determined.
func (m Machines) Exists(id string) bool {
	_, err := os.Stat(m.dir(id))
	return m != "" && !errors.Is(err, fs.ErrNotExist)
}

// Volumes lists a machine's volumes. It does not follow symlinks that the machine may have put in its root.
func (m Machines) Volumes(id string) ([]string, error) {
	if m == "" {
		return nil, nil
	}
	for depth := range volumesPath {
		switch info, err := os.Lstat(m.dir(id, volumesPath[:depth+1]...)); {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.IsDir():
			return nil, nil
		case err != nil:
			return nil, err
		}
	}
	return List(m.dir(id, volumesPath...))
}

// Has reports whether a machine is known to hold the volume.
func (m Machines) Has(id, name string) bool {
	names, _ := m.Volumes(id) // An unreadable volume counts as absent.
	return slices.Contains(names, name)
}

// OnlyVolumes reports whether volumes are all that is left of a machine.
func (m Machines) OnlyVolumes(id string) bool {
	names, _ := m.Volumes(id) // An unreadable volume counts as absent.
	others, err := m.otherPaths(id)
	return len(names) > 0 && len(others) == 0 && err == nil
}

// otherPaths lists a machine's files other than its volumes, their parent directories and its owner file.
func (m Machines) otherPaths(id string) (paths []string, err error) {
	for depth, next := range volumesPath {
		dir := m.dir(id, volumesPath[:depth]...)
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Name() != next && (depth > 0 || entry.Name() != ownerFile) {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths, nil
}

// Owner identifies a machine's project and cluster, for use when the management API no longer has the machine.
type Owner struct {
	Format    int    `json:"format"`
	Project   string `json:"project"`
	Cluster   string `json:"cluster"`
	ClusterID string `json:"clusterID"`
	NodeName  string `json:"nodeName"`
	// Erasable names the volumes whose reclaim policy was Delete when the cluster stopped. It is empty while the cluster runs.
	Erasable []string `json:"erasable,omitempty"`
}

// Owner reads a machine's owner file. The result is empty if the file is missing, damaged or of a newer format.
func (m Machines) Owner(id string) (o Owner) {
	if m == "" || atomicfile.ReadJSON(m.dir(id, ownerFile), &o) != nil || o.Format > ownerFormat {
		return Owner{}
	}
	return o
}

// SetOwner creates the machine's directory if needed, and writes nothing if the file is up to date.
func (m Machines) SetOwner(id string, o Owner) error {
	o.Format = ownerFormat
	return atomicfile.WriteJSON(m.dir(id, ownerFile), o)
}
