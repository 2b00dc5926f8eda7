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

// The files in a sandbox's folder. An init may be older than the program that adopts it, so each carries a format.
const (
	format       = 1
	recordFile   = "sandbox.json"
	programsFile = "programs.json"
	statusFile   = "status.json"
	logsDir      = "logs"
	rootDir      = "root"
)

// record lists all that a sandbox holds on the host. It is written before any of that exists.
type record struct {
	Format int          `json:"format"`
	Boot   string       `json:"boot"`
	Shape  shape        `json:"shape"`
	Cgroup cgroup.Group `json:"cgroup"`
	// Limits is nil while it is not known which are in force.
	Limits *cgroup.Limits `json:"limits,omitempty"`
	Init   process        `json:"init,omitzero"`
}

// shape is the part of a Spec that only a restart can change.
type shape struct {
	Name     string  `json:"name"`
	Kind     Kind    `json:"kind"`
	Hostname string  `json:"hostname"`
	User     int     `json:"user,omitempty"`
	Mounts   []Mount `json:"mounts,omitempty"`
}

func shapeOf(s Spec) shape {
	mounts := slices.Clone(s.Mounts)
	for i := range mounts {
		mounts[i].Target = filepath.Clean(mounts[i].Target)
	}
	// This puts a folder before what is mounted inside it.
	slices.SortStableFunc(mounts, func(a, b Mount) int { return cmp.Compare(a.Target, b.Target) })
	return shape{s.Name, s.Kind, cmp.Or(s.Hostname, "localhost"), s.User, mounts}
}

func (a shape) equal(b shape) bool {
	return a.Name == b.Name && a.Kind == b.Kind && a.Hostname == b.Hostname && a.User == b.User && slices.Equal(a.Mounts, b.Mounts)
}

// orders is what the init should run. It reads them at its start and on SIGHUP.
type orders struct {
	Format   int                 `json:"format"`
	Revision string              `json:"revision"`
	Programs []supervise.Program `json:"programs"`
}

// report is the init's answer. It first appears when the set-up is complete.
type report struct {
	Format   int                `json:"format"`
	Revision string             `json:"revision"` // of the orders that it follows
	Programs []supervise.Status `json:"programs"`
}

// save does not wait for the disk: a reboot makes all of these files stale.
func save(dir, name string, v any) error {
	data, err := json.MarshalIndent(v, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteDerived(filepath.Join(dir, name), append(data, '\n'), 0o600)
}

// load reports false for a file that is missing, or damaged as a power cut may leave it. Its sandbox then starts anew.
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

func discard(dir, name string) error {
	if err := os.Remove(filepath.Join(dir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
