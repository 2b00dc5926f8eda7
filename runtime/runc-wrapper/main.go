//go:build linux

// Command runc-wrapper runs runc-upstream, and keeps a bind mount of a read-only directory read-only.
// containerd marks every other mount "rw", for which runc since 1.2 lifts the source's protection.
// It is installed as runc, so that the shims of pods that are older than it find it too.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
)

// The signal that ends runc with its shim is set for the first thread only.
func init() { runtime.LockOSThread() }

func main() {
	fmt.Fprintln(os.Stderr, "runc-wrapper:", run())
	os.Exit(1)
}

// run returns only if it fails.
func run() error {
	if i := slices.Index(os.Args, "--bundle"); i > 0 && i+1 < len(os.Args) {
		if err := keepReadOnly(filepath.Join(os.Args[i+1], "config.json"), isReadOnly); err != nil {
			return err
		}
	}
	runc, err := exec.LookPath("runc-upstream")
	if err != nil {
		return err
	}
	return syscall.Exec(runc, os.Args, os.Environ())
}

func isReadOnly(path string) bool {
	var info syscall.Statfs_t
	return syscall.Statfs(path, &info) == nil && info.Flags&syscall.MS_RDONLY != 0
}

// keepReadOnly drops the option "rw" where a source is read-only. The mount then keeps its source's flags.
func keepReadOnly(path string, readOnly func(source string) bool) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var spec map[string]json.RawMessage
	var mounts []map[string]any
	if err := json.Unmarshal(data, &spec); err != nil || spec["mounts"] == nil {
		return err
	}
	if err := json.Unmarshal(spec["mounts"], &mounts); err != nil {
		return err
	}
	changed := false
	for _, mount := range mounts {
		source, _ := mount["source"].(string)
		options, _ := mount["options"].([]any)
		if i := slices.Index(options, "rw"); i >= 0 && filepath.IsAbs(source) && readOnly(source) {
			mount["options"], changed = slices.Delete(options, i, i+1), true
		}
	}
	if !changed {
		return nil
	}
	if spec["mounts"], err = json.Marshal(mounts); err != nil {
		return err
	}
	if data, err = json.Marshal(spec); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}
