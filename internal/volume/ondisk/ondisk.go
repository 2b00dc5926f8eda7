// Package ondisk finds volumes' directories. They, and not the API's objects, are the truth about what a machine holds.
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

// IsName reports whether wetdock could have given a volume this name. A cluster's admin can name a PersistentVolume,
// and that name becomes a path.
func IsName(name string) bool { return volumeName.MatchString(name) }

// List names the volumes in a directory, in order. A directory that does not exist has none.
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

// Machines is the directory that holds one for each local machine. The empty value stands for a host that has none.
//
// A removed machine's volumes stay where they are, so no crash or second file system can lose one on its way elsewhere.
type Machines string

// toVolumes leads from a machine's directory to its volumes.
var toVolumes = []string{"root", "var", "lib", "wetdock", "volumes"}

const (
	ownerFile   = "owner.json"
	ownerFormat = 1
)

func (m Machines) dir(id string, below ...string) string {
	return filepath.Join(append([]string{string(m), id}, below...)...)
}

// Path is a volume's directory.
func (m Machines) Path(id, name string) string { return filepath.Join(m.dir(id, toVolumes...), name) }

// IDs lists the machines that have a directory.
func (m Machines) IDs() []string { return home.IDsIn(string(m)) }

// Exists reports whether a machine has a directory, and says yes when in doubt.
func (m Machines) Exists(id string) bool {
	_, err := os.Stat(m.dir(id))
	return m != "" && !errors.Is(err, fs.ErrNotExist)
}

// Volumes names a machine's volumes. It follows no link that the machine may have put in its root.
func (m Machines) Volumes(id string) ([]string, error) {
	if m == "" {
		return nil, nil
	}
	for depth := range toVolumes {
		switch info, err := os.Lstat(m.dir(id, toVolumes[:depth+1]...)); {
		case errors.Is(err, fs.ErrNotExist), err == nil && !info.IsDir():
			return nil, nil
		case err != nil:
			return nil, err
		}
	}
	return List(m.dir(id, toVolumes...))
}

// Has reports whether a machine can be seen to hold the volume.
func (m Machines) Has(id, name string) bool {
	names, _ := m.Volumes(id) // What cannot be read cannot be seen.
	return slices.Contains(names, name)
}

// OnlyVolumes reports whether volumes are all that is left of a machine.
func (m Machines) OnlyVolumes(id string) bool {
	names, _ := m.Volumes(id) // What cannot be read cannot be seen.
	others, err := m.besideVolumes(id)
	return len(names) > 0 && len(others) == 0 && err == nil
}

// besideVolumes lists all of a machine that is not its volumes, the way to them, or its owner.
func (m Machines) besideVolumes(id string) (paths []string, err error) {
	for depth, next := range toVolumes {
		dir := m.dir(id, toVolumes[:depth]...)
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

// Owner says whose a machine is, for when the management API no longer does.
type Owner struct {
	Format    int    `json:"format"`
	Project   string `json:"project"`
	Cluster   string `json:"cluster"`
	ClusterID string `json:"clusterID"`
	NodeName  string `json:"nodeName"`
	// Erasable names the volumes whose reclaim policy was Delete when the cluster stopped. It is empty while that runs.
	Erasable []string `json:"erasable,omitempty"`
}

// Owner is empty if the file is missing, damaged or of a newer format.
func (m Machines) Owner(id string) (o Owner) {
	if m == "" || atomicfile.ReadJSON(m.dir(id, ownerFile), &o) != nil || o.Format > ownerFormat {
		return Owner{}
	}
	return o
}

// SetOwner makes the machine's directory if need be, and writes nothing if the file is right.
func (m Machines) SetOwner(id string, o Owner) error {
	o.Format = ownerFormat
	return atomicfile.WriteJSON(m.dir(id, ownerFile), o)
}
