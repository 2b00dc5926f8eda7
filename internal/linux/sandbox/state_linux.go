package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/supervise"
)

// The files in a sandbox's directory. An init may be older than the wetdock that adopts it, so each file has a format version.
const (
	format       = 1
	stateFile    = "sandbox.json"
	programsFile = "programs.json"
	statusFile   = "status.json"
	logsDir      = "logs"
	rootDir      = "root"
)

// sandboxState lists everything that a sandbox holds on the host. It is written before any of that is created.
type sandboxState struct {
	Format int          `json:"format"`
	Boot   string       `json:"boot"`
	Spec   staticSpec   `json:"shape"`
	Cgroup cgroup.Group `json:"cgroup"`
	// Limits is nil while the limits in force are unknown.
	Limits *cgroup.Limits `json:"limits,omitempty"`
	Init   process        `json:"init,omitzero"`
}

// staticSpec is the part of a Spec that only a restart can change.
type staticSpec struct {
	Name     string  `json:"name"`
	Kind     Kind    `json:"kind"`
	Hostname string  `json:"hostname"`
	User     int     `json:"user,omitempty"`
	Mounts   []Mount `json:"mounts,omitempty"`
}

func staticSpecOf(s Spec) staticSpec {
	mounts := slices.Clone(s.Mounts)
	for i := range mounts {
		mounts[i].Target = filepath.Clean(mounts[i].Target)
	}
	// This sorts a directory before whatever is mounted inside it.
	slices.SortStableFunc(mounts, func(a, b Mount) int { return cmp.Compare(a.Target, b.Target) })
	return staticSpec{s.Name, s.Kind, cmp.Or(s.Hostname, "localhost"), s.User, mounts}
}

func (a staticSpec) equal(b staticSpec) bool {
	return a.Name == b.Name && a.Kind == b.Kind && a.Hostname == b.Hostname && a.User == b.User && slices.Equal(a.Mounts, b.Mounts)
}

// desiredPrograms is what the init should run. The init reads the file at its start and on SIGHUP.
type desiredPrograms struct {
	Format   int                 `json:"format"`
	Revision string              `json:"revision"`
	Programs []supervise.Program `json:"programs"`
}

// initStatus is what the init reports. The file first appears when the set-up is complete.
type initStatus struct {
	Format   int                `json:"format"`
	Revision string             `json:"revision"` // of the desiredPrograms that the init has applied
	Programs []supervise.Status `json:"programs"`
}

// save does not fsync: a reboot makes all of these files stale.
func save(dir, name string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteDerived(filepath.Join(dir, name), append(data, '\n'), 0o600)
}

// load reports false for a file that is missing, or damaged as after a power cut. The sandbox is then started afresh.
func load(dir, name string, v any) (bool, error) {
	path := filepath.Join(dir, name)
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	var head struct{ Format int }
	if json.Unmarshal(data, &head) == nil && head.Format > format {
		return false, fmt.Errorf("%s has format %d, from a newer wetdock; use that version", path, head.Format)
	}
	return json.Unmarshal(data, v) == nil, nil
}

func removeFile(dir, name string) error {
	if err := os.Remove(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
