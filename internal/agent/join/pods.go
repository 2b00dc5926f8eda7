package join

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/systemd"
)

// removePods kills every container and shim without containerd, which has stopped with the agent.
func removePods(ctx context.Context, dir state.Dir) error {
	root := filepath.Join(node.RuncRoot, "k8s.io")
	containers, _ := os.ReadDir(root) // The directory does not exist before the first container.
	runc := filepath.Join(dir.Bin(), "runc-upstream")
	if _, err := os.Stat(runc); err != nil {
		runc = "runc" // The first release used the distribution's.
	}
	var errs error
	for _, c := range containers {
		if out, err := exec.CommandContext(ctx, runc, "--root", root, "delete", "--force", c.Name()).CombinedOutput(); err != nil {
			errs = errors.Join(errs, fmt.Errorf("delete container %.12s: %w: %s", c.Name(), err, out))
		}
		errs = errors.Join(errs, removePodNetworks("*-"+c.Name()+"-*"))
	}
	// A pod whose containers have exited may still have its network.
	return errors.Join(errs, removePodNetworks("wetdock-*"), node.UnlinkStandardSocket(), killShims(dir), removePodCgroups(ctx))
}

// removePodNetworks removes the CNI results that match, and the network namespace that each names.
func removePodNetworks(pattern string) (errs error) {
	results, _ := filepath.Glob("/var/lib/cni/results/" + pattern)
	for _, path := range results {
		var result struct{ NetNS string }
		if atomicfile.ReadJSON(path, &result) == nil && strings.HasPrefix(filepath.Base(result.NetNS), "cni-") {
			_ = syscall.Unmount(result.NetNS, syscall.MNT_DETACH) // Another of the pod's results may have named it.
			if err := os.Remove(result.NetNS); !errors.Is(err, fs.ErrNotExist) {
				errs = errors.Join(errs, err)
			}
		}
		os.Remove(path)
	}
	return errs
}

// killShims recognises shims by their binary, which is in this agent's own store.
func killShims(dir state.Dir) error {
	store, err := filepath.EvalSymlinks(dir.Binaries())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	entries, err := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, notPID := strconv.Atoi(entry.Name())
		if notPID != nil {
			continue
		}
		process, findErr := os.FindProcess(pid) // Take the handle before checking the binary, since pids are reused.
		if findErr != nil {
			continue
		}
		exe, _ := os.Readlink("/proc/" + entry.Name() + "/exe")
		if strings.HasPrefix(exe, store+"/") && strings.Contains(filepath.Base(exe), "shim") {
			sockets := shimSockets(pid)
			_ = process.Kill() // The process may have just exited.
			for _, socket := range sockets {
				os.Remove(socket)
			}
		}
		_ = process.Release()
	}
	return err
}

// shimSockets finds a shim's files in the directory that all containerds on a machine share.
func shimSockets(pid int) (paths []string) {
	var inodes []string
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, fd := range descriptors {
		target, _ := os.Readlink(fd)
		if inode, ok := strings.CutPrefix(target, "socket:["); ok {
			inodes = append(inodes, strings.TrimSuffix(inode, "]"))
		}
	}
	table, _ := os.ReadFile("/proc/net/unix")
	for line := range strings.Lines(string(table)) {
		if f := strings.Fields(line); len(f) == 8 && slices.Contains(inodes, f[6]) && strings.HasPrefix(f[7], "/run/containerd/s/") {
			paths = append(paths, f[7])
		}
	}
	return paths
}

// removePodCgroups removes the kubelet's tree. The kernel refuses a cgroup that is in use.
func removePodCgroups(ctx context.Context) error {
	if systemd.Booted() {
		_ = exec.CommandContext(ctx, "systemctl", "stop", "kubepods.slice").Run() // The slice does not exist if the kubelet never started.
	}
	var dirs []string
	for _, pattern := range []string{"kubepods", "kubepods.slice", "*/kubepods", "*/kubepods.slice"} {
		roots, err := filepath.Glob(filepath.Join("/sys/fs/cgroup", pattern))
		if err != nil {
			return err
		}
		for _, root := range roots {
			_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.IsDir() {
					dirs = append(dirs, path)
				}
				return nil
			})
		}
	}
	for _, dir := range slices.Backward(dirs) {
		os.Remove(dir)
	}
	return nil
}
