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
	// nodeFolders are filled by the node's programs, and by nothing else while they run.
	nodeFolders = []string{state.KubeletDir, state.RunDir, "/var/log/pods", "/var/log/containers"}
	// sharedFolders may be made by them, and be used by another runtime later. Children come first.
	sharedFolders = []string{
		"/run/containerd/s", "/run/containerd", "/etc/cni/net.d", "/etc/cni", "/var/lib/cni/results", "/var/lib/cni",
		"/opt/cni/bin", "/opt/cni", "/opt", "/run/netns", "/run/mount",
	}
	// kubeletSysctls are set by every kubelet, for the whole machine.
	kubeletSysctls = []string{
		"vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops", "kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes",
	}
)

// footprint is how the machine was before it joined.
type footprint struct {
	Format int      `json:"format"`
	Absent []string `json:"absent"`
	// Occupied are the node's folders that held someone else's files, and so are not emptied.
	Occupied []string          `json:"occupied,omitempty"`
	Sysctls  map[string]string `json:"sysctls"`
}

// recordFootprint keeps the record of a join that broke off, which alone knows the machine from before.
func recordFootprint(dir state.Dir) error {
	if _, err := os.Stat(dir.Footprint()); err == nil {
		return nil
	}
	f := footprint{Format: state.Format, Sysctls: map[string]string{}}
	for _, path := range slices.Concat(nodeFolders, sharedFolders, []string{string(dir)}) {
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			f.Absent = append(f.Absent, path)
		} else if entries, _ := os.ReadDir(path); len(entries) > 0 && slices.Contains(nodeFolders, path) {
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

// readFootprint gives an error that matches fs.ErrNotExist on a machine that has none.
func readFootprint(dir state.Dir) (f footprint, err error) {
	if err = atomicfile.ReadJSON(dir.Footprint(), &f); err == nil && f.Format > state.FootprintWithVolumes {
		err = fmt.Errorf("%s comes from a newer wetdock; leave with that one", dir)
	}
	return f, err
}

// restore undoes what the node's programs did outside the agent's folder.
func (f footprint) restore() error {
	for _, name := range kubeletSysctls {
		if now, _ := os.ReadFile("/proc/sys/" + name); f.Sysctls[name] != "" && string(now) != f.Sysctls[name] {
			if err := os.WriteFile("/proc/sys/"+name, []byte(f.Sysctls[name]), 0); err != nil {
				return err
			}
		}
	}
	for _, folder := range nodeFolders {
		if slices.Contains(f.Occupied, folder) {
			continue
		}
		remove := disk.Empty
		if slices.Contains(f.Absent, folder) {
			remove = disk.Erase
		}
		if err := remove(folder); err != nil {
			return err
		}
	}
	return nil
}

// erase undoes the footprint, and removes its record last.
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
	os.Remove(dir.Volumes()) // It stays if it holds any.
	for _, entry := range dir.Entries() {
		if err := disk.Erase(entry); err != nil {
			return err
		}
	}
	for _, folder := range append(slices.Clone(sharedFolders), string(dir)) {
		if slices.Contains(f.Absent, folder) {
			os.Remove(folder) // It stays if someone else has come to use it.
		}
	}
	return nil
}
