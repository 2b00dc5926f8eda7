package cgroup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Group says where a control group is. It is plain data, so any process can store and use it, whatever its own cgroup.
type Group struct {
	Name string `json:"name"`
	// Scope is set where systemd holds the group, as the unit NAME.scope.
	Scope bool  `json:"scope,omitempty"`
	Dirs  []Dir `json:"dirs"`
}

// Dir is a group's directory in one hierarchy.
type Dir struct {
	// Controllers names a v1 hierarchy, such as "cpu,cpuacct". It is empty for v2.
	Controllers string `json:"controllers,omitempty"`
	Path        string `json:"path"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,199}$`)

// Plan decides where the group of that name belongs, and changes nothing.
func Plan(name string) (Group, error) {
	if !namePattern.MatchString(name) {
		return Group{}, fmt.Errorf("%q cannot name a cgroup: use up to 200 letters, digits, hyphens and underscores", name)
	}
	if underSystemd() {
		own, err := hierarchiesOf("1")
		return planScope(name, own), err
	}
	own, err := hierarchiesOf("self")
	if err != nil {
		return Group{}, err
	}
	g := Group{Name: name}
	for _, h := range own {
		parent := h.dir
		if len(own) == 1 && h.controllers == "" {
			if parent, err = delegatingParent(h); err != nil {
				return Group{}, err
			}
		}
		g.Dirs = append(g.Dirs, Dir{h.controllers, filepath.Join(parent, name)})
	}
	return g, nil
}

// delegatingParent finds the nearest v2 cgroup that may delegate controllers: one with no processes, or the true root.
func delegatingParent(h hierarchy) (string, error) {
	for dir := h.dir; ; dir = filepath.Dir(dir) {
		kind := read(dir, "cgroup.type")
		if kind == "" || kind == "domain" && read(dir, "cgroup.procs") == "" {
			return dir, nil
		}
		if dir == h.mount {
			return "", fmt.Errorf("cgroup %s holds processes, so it cannot delegate controllers: "+
				"create the directory %[1]s/init, write each id in cgroup.procs to init/cgroup.procs, and try again", dir)
		}
	}
}

// Create creates the group, and moves a process into it.
func (g Group) Create(ctx context.Context, pid int, limits Limits) error {
	if g.Scope {
		if err := g.startScope(ctx, pid, limits); err != nil {
			return err
		}
	} else if g.unified() {
		if err := enableControllers(filepath.Dir(g.Dirs[0].Path)); err != nil {
			return err
		}
	}
	// Even a scope needs this on v1, where systemd leaves some hierarchies alone.
	for _, d := range g.Dirs {
		if err := d.join(pid); err != nil {
			return fmt.Errorf("create cgroup %s: %w", g.Name, err)
		}
	}
	return g.writeLimits(limits)
}

// SetLimits replaces the limits of a group that exists.
func (g Group) SetLimits(ctx context.Context, limits Limits) error {
	// A scope needs both writes: systemd would restore its own values at its next reload, but does not report the kernel's errors.
	if g.Scope {
		if err := g.limitScope(ctx, limits); err != nil {
			return err
		}
	}
	return g.writeLimits(limits)
}

func (g Group) writeLimits(limits Limits) error {
	for _, s := range limits.settings(func(c string) bool { return g.dirOf(c).Controllers != "" }) {
		err := fs.ErrNotExist
		if d := g.dirOf(s.controller); d.Path != "" {
			err = write(d.Path, s.file, s.value)
		}
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && s.required:
			return fmt.Errorf("cannot limit %s: the %s controller is not available here; enable it, or set no such limit", g.Name, s.controller)
		case !missing && err != nil:
			return fmt.Errorf("set the %s limit of %s to %s: %w", s.controller, g.Name, s.value, err)
		}
	}
	return nil
}

// dirOf finds a controller: in its v1 hierarchy if it has one, else in v2.
func (g Group) dirOf(controller string) Dir {
	for _, name := range []string{controller, ""} {
		if i := slices.IndexFunc(g.Dirs, func(d Dir) bool { return listContains(d.Controllers, name) }); i >= 0 {
			return g.Dirs[i]
		}
	}
	return Dir{}
}

// unified reports whether the host has only cgroup v2.
func (g Group) unified() bool { return len(g.Dirs) == 1 && g.Dirs[0].Controllers == "" }

func (d Dir) join(pid int) error {
	if err := os.Mkdir(d.Path, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if listContains(d.Controllers, "cpuset") {
		// A new v1 cpuset is empty, and accepts no process.
		for _, file := range []string{"cpuset.cpus", "cpuset.mems"} {
			if err := write(d.Path, file, read(filepath.Dir(d.Path), file)); err != nil {
				return err
			}
		}
	}
	return write(d.Path, "cgroup.procs", strconv.Itoa(pid))
}

// enableControllers enables the controllers that limits and kubelets use for the children of a v2 cgroup. It first
// enables them in the ancestors, because the slice of a login session lacks cpuset, and may lack cpu.
func enableControllers(dir string) error {
	if parent := filepath.Dir(dir); read(parent, "cgroup.controllers") != "" {
		_ = enableControllers(parent) // If we may not change an ancestor, we use the controllers that it already delegates.
	}
	enabled := strings.Fields(read(dir, "cgroup.subtree_control"))
	for c := range strings.FieldsSeq(read(dir, "cgroup.controllers")) {
		if !listContains("cpu,cpuset,hugetlb,io,memory,pids", c) || slices.Contains(enabled, c) {
			continue
		}
		if err := write(dir, "cgroup.subtree_control", "+"+c); err != nil {
			return fmt.Errorf("enable the %s controller: %w", c, err)
		}
	}
	return nil
}
