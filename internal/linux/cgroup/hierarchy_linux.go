package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// hierarchy is one mounted tree of cgroups, and a process's place in it.
type hierarchy struct {
	controllers string // as in /proc/PID/cgroup: "cpu,cpuacct", "name=systemd", or empty for v2
	mount       string
	dir         string
}

// hierarchiesOf lists the visible hierarchies of a process, which is a pid or "self".
func hierarchiesOf(process string) ([]hierarchy, error) {
	membership, err := os.ReadFile(filepath.Join("/proc", process, "cgroup"))
	if err != nil {
		return nil, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return nil, err
	}
	mounts = slices.DeleteFunc(mounts, func(m *mountinfo.Info) bool { return !isCgroup(m.Mountpoint) })
	found := locate(string(membership), mounts)
	if len(found) == 0 {
		return nil, errors.New("no cgroups are mounted: mount them on /sys/fs/cgroup, or, if `ip netns exec` hid them, use `nsenter --net`")
	}
	return found, nil
}

// locate pairs each line of /proc/PID/cgroup with a mount that shows it.
func locate(membership string, mounts []*mountinfo.Info) []hierarchy {
	var found []hierarchy
	for line := range strings.Lines(membership) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) != 3 || strings.HasPrefix(fields[2]+"/", "/../") {
			continue
		}
		for _, m := range mounts {
			below, ok := strings.CutPrefix(fields[2]+"/", strings.TrimSuffix(m.Root, "/")+"/")
			if ok && serves(m, fields[1]) {
				found = append(found, hierarchy{fields[1], m.Mountpoint, filepath.Join(m.Mountpoint, below)})
				break
			}
		}
	}
	return found
}

func serves(m *mountinfo.Info, controllers string) bool {
	if controllers == "" {
		return m.FSType == "cgroup2"
	}
	first, _, _ := strings.Cut(controllers, ",")
	return m.FSType == "cgroup" && listContains(m.VFSOptions, first)
}

func listContains(commaSeparated, word string) bool {
	return slices.Contains(strings.Split(commaSeparated, ","), word)
}

func isCgroup(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && (fs.Type == unix.CGROUP_SUPER_MAGIC || fs.Type == unix.CGROUP2_SUPER_MAGIC)
}

// read returns a control file's content, or "" if the kernel does not offer the file.
func read(dir, file string) string {
	data, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(data))
}

func write(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}
