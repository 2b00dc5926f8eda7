package cgroup

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Find scans the hierarchies for groups whose names start with prefix. It needs no state file.
func Find(prefix string) ([]Group, error) {
	hierarchies, err := hierarchiesOf("self")
	if err != nil {
		return nil, err
	}
	found := map[string]Group{}
	for _, h := range hierarchies {
		_ = filepath.WalkDir(h.mount, func(path string, e fs.DirEntry, err error) error {
			if err != nil || !e.IsDir() {
				return nil //nolint:nilerr // The cgroup has just been removed.
			}
			if name, scope := strings.CutSuffix(e.Name(), ".scope"); strings.HasPrefix(name, prefix) && namePattern.MatchString(name) {
				g := found[name]
				found[name] = Group{Name: name, Scope: g.Scope || scope, Dirs: append(g.Dirs, Dir{h.controllers, path})}
				return fs.SkipDir
			}
			// Skip the many cgroups of pods. They contain our groups only if this process runs in one of them.
			if strings.HasPrefix(e.Name(), "kubepods") && !strings.HasPrefix(h.dir+"/", path+"/") {
				return fs.SkipDir
			}
			return nil
		})
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Group) int { return strings.Compare(a.Name, b.Name) }), nil
}

// Processes lists the members of the group, and of all groups below it.
func (g Group) Processes() (pids []int) {
	for _, d := range g.Dirs {
		for _, dir := range d.tree() {
			pids = append(pids, members(dir)...)
		}
	}
	slices.Sort(pids)
	return slices.Compact(pids)
}

// tree lists the cgroup and all below it, parents first.
func (d Dir) tree() (dirs []string) {
	_ = filepath.WalkDir(d.Path, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			dirs = append(dirs, path)
		}
		return nil // A cgroup that is removed during the walk does not matter.
	})
	return dirs
}
