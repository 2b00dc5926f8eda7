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
	stateFileName = "limits.json"
	stateVersion  = 1
)

// limit is a sysctl that limits all local machines together, since they share root's quota.
type limit struct {
	name             string
	perNode, maximum int64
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

// shortfalls lists the limits that are too low for so many nodes. It allows the host itself as much as one node, and
// skips limits that the kernel does not have.
func shortfalls(root string, nodes int) (low []shortfall) {
	for _, l := range limits {
		need := min(l.perNode*int64(nodes+1), l.maximum)
		if have, err := l.read(root); err == nil && nodes > 0 && have < need {
			low = append(low, shortfall{l, have, need})
		}
	}
	return low
}

type limitsState struct {
	Version int               `json:"version"`
	Boot    string            `json:"boot"`
	Raised  map[string]raised `json:"raised"`
}

// raised holds every value that wetdock set, since a crash may come between writing the state file and writing the sysctl.
type raised struct {
	Was int64   `json:"was"`
	Set []int64 `json:"set"`
}

// RaiseLimits raises the inotify and keyring limits that are too low for so many nodes, until the next boot or
// RestoreLimits. It skips those that are read-only here, which Check warns about. changed has a line for each limit, to
// show to the user.
func RaiseLimits(stateDir string, nodes int) (changed []string, err error) {
	return raise(procSys, filepath.Join(stateDir, stateFileName), nodes)
}

// RestoreLimits undoes what RaiseLimits changed in this boot, except for limits that someone else has set since.
func RestoreLimits(stateDir string) error {
	return restore(procSys, filepath.Join(stateDir, stateFileName))
}

func raise(root, statePath string, nodes int) (changed []string, err error) {
	for _, s := range shortfalls(root, nodes) {
		if unix.Access(s.path(root), unix.W_OK) != nil {
			continue
		}
		r, err := loadState(root, statePath)
		if err != nil {
			return changed, err
		}
		entry := r.Raised[s.name]
		if !slices.Contains(entry.Set, s.have) {
			entry = raised{Was: s.have}
		}
		entry.Set = append(entry.Set, s.need)
		r.Raised[s.name] = entry
		if err := atomicfile.WriteJSON(statePath, r); err != nil {
			return changed, err
		}
		if err := s.write(root, s.need); err != nil {
			return changed, fmt.Errorf("%s is too low and cannot be raised (%w); on the host, run sysctl -w %[1]s=%[3]d", s.name, err, s.need)
		}
		changed = append(changed, fmt.Sprintf("%s from %d to %d", s.name, s.have, s.need))
	}
	return changed, nil
}

func restore(root, statePath string) error {
	r, err := loadState(root, statePath)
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
	if err := os.Remove(statePath); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// loadState returns an empty state if there is no state file from this boot.
func loadState(root, statePath string) (limitsState, error) {
	boot, err := os.ReadFile(filepath.Join(root, "kernel/random/boot_id"))
	if err != nil {
		return limitsState{}, err
	}
	empty := limitsState{Version: stateVersion, Boot: strings.TrimSpace(string(boot)), Raised: map[string]raised{}}
	var r limitsState
	switch err := atomicfile.ReadJSON(statePath, &r); {
	case errors.Is(err, fs.ErrNotExist):
		return empty, nil
	case err != nil:
		return limitsState{}, err
	case r.Version != stateVersion:
		return limitsState{}, fmt.Errorf("%s has format %d, which this wetdock cannot read; use the release that wrote it", statePath, r.Version)
	case r.Boot != empty.Boot || r.Raised == nil:
		return empty, nil
	}
	return r, nil
}
