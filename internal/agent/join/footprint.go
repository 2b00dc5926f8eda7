package join

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/disk"
)

const defaultDir state.Dir = home.DefaultAgent

var (
	// nodeDirs are written by the node's programs, and by nothing else while those run.
	nodeDirs = []string{state.KubeletDir, state.RunDir, "/var/log/pods", "/var/log/containers"}
	// sharedDirs may be created by the node's programs, and be used by another runtime later. Children come first.
	sharedDirs = []string{
		"/run/containerd/s", "/run/containerd", "/etc/cni/net.d", "/etc/cni", "/var/lib/cni/results", "/var/lib/cni",
		"/opt/cni/bin", "/opt/cni", "/opt", "/run/netns", "/run/mount",
	}
	// kubeletSysctls are set by every kubelet, for the whole machine.
	kubeletSysctls = []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops",
		"kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
	}
)

// footprint describes the machine as it was before it joined.
type footprint struct {
	Format int      `json:"format"`
	Absent []string `json:"absent"`
	// Occupied lists the nodeDirs that held someone else's files, and so are not emptied.
	Occupied []string          `json:"occupied,omitempty"`
	Sysctls  map[string]string `json:"sysctls"`
}

// saveFootprint keeps the footprint of an interrupted join, since only that one describes the machine's original state.
func saveFootprint(dir state.Dir) error {
	if _, err := os.Stat(dir.Footprint()); err == nil {
		return nil
	}
	f := footprint{Format: state.Format, Sysctls: map[string]string{}}
	for _, path := range slices.Concat(nodeDirs, sharedDirs, []string{string(dir)}) {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			f.Absent = append(f.Absent, path)
		} else if entries, _ := os.ReadDir(path); len(entries) > 0 && slices.Contains(nodeDirs, path) {
			f.Occupied = append(f.Occupied, path)
		}
	}
	for _, name := range kubeletSysctls {
		if value, err := os.ReadFile("/proc/sys/" + name); err == nil {
			f.Sysctls[name] = string(value)
		}
	}
	return atomicfile.WriteJSON(dir.Footprint(), f)
}

// readFootprint returns an error that matches fs.ErrNotExist on a machine that has no footprint.
func readFootprint(dir state.Dir) (f footprint, err error) {
	if err = atomicfile.ReadJSON(dir.Footprint(), &f); err == nil && f.Format > state.FootprintWithVolumes {
		err = fmt.Errorf("%s comes from a newer wetdock; leave with that one", dir)
	}
	return f, err
}

// restore undoes what the node's programs did outside the agent's directory.
func (f footprint) restore() error {
	for _, name := range kubeletSysctls {
		if now, _ := os.ReadFile("/proc/sys/" + name); f.Sysctls[name] != "" && string(now) != f.Sysctls[name] {
			if err := os.WriteFile("/proc/sys/"+name, []byte(f.Sysctls[name]), 0); err != nil {
				return err
			}
		}
	}
	for _, path := range nodeDirs {
		if slices.Contains(f.Occupied, path) {
			continue
		}
		remove := disk.Empty
		if slices.Contains(f.Absent, path) {
			remove = disk.Erase
		}
		if err := remove(path); err != nil {
			return err
		}
	}
	return nil
}

// erase restores the machine from the footprint, and removes the footprint file last.
func erase(dir state.Dir) error {
	f, err := readFootprint(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := f.restore(); err != nil {
		return err
	}
	os.Remove(dir.Volumes()) // The directory stays if it holds any volume.
	for _, entry := range dir.Entries() {
		if err := disk.Erase(entry); err != nil {
			return err
		}
	}
	for _, path := range append(slices.Clone(sharedDirs), string(dir)) {
		if slices.Contains(f.Absent, path) {
			os.Remove(path) // The directory stays if someone else uses it now.
		}
	}
	return nil
}
