package cgroup

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
)

// Find returns the groups whose names start with prefix, wherever they are, without any record of them.
func Find(prefix string) ([]Group, error) {
	hierarchies, err := hierarchiesOf("self")
	if err != nil {
		return nil, err
	}
	found := map[string]Group{}
	for _, h := range hierarchies {
		_ = filepath.WalkDir(h.mount, func(path string, e fs.DirEntry, err error) error {
			if err != nil || !e.IsDir() {
				return nil //nolint:nilerr // It has just vanished.
			}
			if name, scope := strings.CutSuffix(e.Name(), ".scope"); strings.HasPrefix(name, prefix) && namePattern.MatchString(name) {
				g := found[name]
				found[name] = Group{Name: name, Scope: g.Scope || scope, Dirs: append(g.Dirs, Dir{h.controllers, path})}
				return fs.SkipDir
			}
			// Pods' cgroups are many, and hold ours only if we run in one of them.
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
		return nil // What vanishes meanwhile is of no interest.
	})
	return dirs
}
