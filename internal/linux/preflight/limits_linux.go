package preflight

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
)

const (
	procSys       = "/proc/sys"
	recordName    = "limits.json"
	recordVersion = 1
)

// limit is a kernel setting that all local machines draw on together, since they share root's quota.
type limit struct {
	name          string
	perNode, most int64
}

var limits = []limit{
	{"fs.inotify.max_user_instances", 128, 1024},
	{"fs.inotify.max_user_watches", 32768, 131072},
	{"kernel.keys.root_maxkeys", 1000, 1000000},
	{"kernel.keys.root_maxbytes", 25000, 25000000},
}

func (l limit) path(root string) string {
	return filepath.Join(root, strings.ReplaceAll(l.name, ".", "/"))
}

func (l limit) read(root string) (int64, error) {
	text, err := os.ReadFile(l.path(root))
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
}

func (l limit) write(root string, value int64) error {
	return os.WriteFile(l.path(root), []byte(strconv.FormatInt(value, 10)), 0o644)
}

type shortfall struct {
	limit
	have, need int64
}

// shortfalls leaves the host itself as much as one node. A limit that the kernel does not have is none.
func shortfalls(root string, nodes int) (low []shortfall) {
	for _, l := range limits {
		need := min(l.perNode*int64(nodes+1), l.most)
		if have, err := l.read(root); err == nil && nodes > 0 && have < need {
			low = append(low, shortfall{l, have, need})
		}
	}
	return low
}

type record struct {
	Version int               `json:"version"`
	Boot    string            `json:"boot"`
	Raised  map[string]raised `json:"raised"`
}

// raised holds every value that wetdock set, since a crash may come between the record and the setting.
type raised struct {
	Was int64   `json:"was"`
	Set []int64 `json:"set"`
}

// Raise lifts the inotify and keyring limits that are too low for so many nodes, until the next boot or Restore.
// It passes over those that are read-only here, of which Check warns. changed has a line for each, to show the user.
func Raise(recordDir string, nodes int) (changed []string, err error) {
	return raise(procSys, filepath.Join(recordDir, recordName), nodes)
}

// Restore puts back what Raise changed in this boot, unless someone else has set it since.
func Restore(recordDir string) error { return restore(procSys, filepath.Join(recordDir, recordName)) }

func raise(root, recordPath string, nodes int) (changed []string, err error) {
	for _, s := range shortfalls(root, nodes) {
		if unix.Access(s.path(root), unix.W_OK) != nil {
			continue
		}
		r, err := load(root, recordPath)
		if err != nil {
			return changed, err
		}
		entry := r.Raised[s.name]
		if !slices.Contains(entry.Set, s.have) {
			entry = raised{Was: s.have}
		}
		entry.Set = append(entry.Set, s.need)
		r.Raised[s.name] = entry
		if err := atomicfile.WriteJSON(recordPath, r); err != nil {
			return changed, err
		}
		if err := s.write(root, s.need); err != nil {
			return changed, fmt.Errorf("%s is too low and cannot be raised (%w); on the host, run sysctl -w %[1]s=%[3]d", s.name, err, s.need)
		}
		changed = append(changed, fmt.Sprintf("%s from %d to %d", s.name, s.have, s.need))
	}
	return changed, nil
}

func restore(root, recordPath string) error {
	r, err := load(root, recordPath)
	if err != nil {
		return err
	}
	for _, l := range limits {
		entry := r.Raised[l.name]
		if have, err := l.read(root); err == nil && slices.Contains(entry.Set, have) {
			if err := l.write(root, entry.Was); err != nil {
				return fmt.Errorf("put %s back to %d: %w", l.name, entry.Was, err)
			}
		}
	}
	if err := os.Remove(recordPath); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// load gives an empty record if there is none from this boot.
func load(root, recordPath string) (record, error) {
	boot, err := os.ReadFile(filepath.Join(root, "kernel/random/boot_id"))
	if err != nil {
		return record{}, err
	}
	empty := record{Version: recordVersion, Boot: strings.TrimSpace(string(boot)), Raised: map[string]raised{}}
	var r record
	switch err := atomicfile.ReadJSON(recordPath, &r); {
	case errors.Is(err, fs.ErrNotExist):
		return empty, nil
	case err != nil:
		return record{}, err
	case r.Version != recordVersion:
		return record{}, fmt.Errorf("%s has format %d, which this wetdock cannot read; use the release that wrote it", recordPath, r.Version)
	case r.Boot != empty.Boot || r.Raised == nil:
		return empty, nil
	}
	return r, nil
}
