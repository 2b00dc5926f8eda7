package join

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/home"
)

const defaultDir state.Dir = home.DefaultAgent

var (
	// nodeFolders are filled by the node's programs, and by nothing else while they run.
	nodeFolders = []string{state.KubeletDir, state.RunDir, "/var/log/pods", "/var/log/containers"}
	// sharedFolders may be made by them, and be used by another runtime later. Children come first.
	sharedFolders = []string{
		"/run/containerd/s", "/run/containerd", "/etc/cni/net.d", "/etc/cni", "/var/lib/cni/results", "/var/lib/cni",
		"/run/netns", "/run/mount",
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

func footprintFile(dir state.Dir) string { return filepath.Join(dir.Host(), "before.json") }

// recordFootprint keeps the record of a join that broke off, which alone knows the machine from before.
func recordFootprint(dir state.Dir) error {
	if _, err := os.Stat(footprintFile(dir)); err == nil {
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
	return atomicfile.WriteJSON(footprintFile(dir), f)
}

// erase undoes the footprint, and removes its record last.
func erase(dir state.Dir) error {
	var f footprint
	if err := atomicfile.ReadJSON(footprintFile(dir), &f); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if f.Format > state.Format {
		return fmt.Errorf("%s comes from a newer wetdock; leave with that one", dir)
	}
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
		if err := empty(folder, slices.Contains(f.Absent, folder)); err != nil {
			return err
		}
	}
	for _, entry := range dir.Entries() {
		if err := empty(entry, true); err != nil {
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

// empty deletes what a folder holds and, if whole, the folder. It unmounts first, and so never deletes through a mount.
func empty(folder string, whole bool) error {
	resolved, err := filepath.EvalSymlinks(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	inside := func(m *mountinfo.Info) (skip, stop bool) {
		return !strings.HasPrefix(m.Mountpoint, resolved+"/") && (!whole || m.Mountpoint != resolved), false
	}
	// Each round uncovers the mounts that were stacked below.
	for round := 0; ; round++ {
		mounts, err := mountinfo.GetMounts(inside)
		if err != nil {
			return err
		}
		if len(mounts) == 0 {
			break
		}
		if round == 16 {
			return fmt.Errorf("cannot unmount %s; unmount it, and run wetdock node leave again", mounts[0].Mountpoint)
		}
		for _, m := range slices.Backward(mounts) {
			_ = unix.Unmount(m.Mountpoint, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // The next round tells.
		}
	}
	if whole {
		return os.RemoveAll(folder)
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(filepath.Join(folder, entry.Name())))
	}
	return err
}
