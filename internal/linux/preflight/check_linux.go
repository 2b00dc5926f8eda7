// Package preflight finds out, before anything is started, what would keep wetdock from working on a host.
package preflight

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Needs is what the caller is about to ask of the host.
type Needs struct {
	Home        string   // need not exist yet
	Listen      []string // TCP addresses that must be free
	Nodes       bool     // it will run containers
	Joined      bool     // it will itself be a node; implies Nodes
	MemoryBytes int64
	DiskBytes   int64
	Ranges      []netip.Prefix // must not overlap the host's routes
	OwnLinks    string         // starts the names of links whose routes do not count
}

// facts is what was found. What Needs does not call for is left zero.
type facts struct {
	root     bool
	kernel   string
	noNFT    bool
	features []failedFeature
	cgroups  cgroups
	memory   int64 // available, or -1 if unknown
	home     home
	ports    []failedPort
	kubelet  int // its process id
	routes   []route
	limits   []shortfall // that cannot be raised
}

// Check reports every failure at once, each with its remedy. It leaves nothing behind but
// the kernel modules that it had to load.
func Check(ctx context.Context, n Needs) (warnings []string, err error) {
	n.Nodes = n.Nodes || n.Joined
	f, err := gather(ctx, n)
	if err != nil {
		return nil, fmt.Errorf("check this host: %w", err)
	}
	warnings, failures := judge(n, f)
	switch len(failures) {
	case 0:
		return warnings, nil
	case 1:
		return warnings, errors.New(failures[0])
	}
	return warnings, fmt.Errorf("this host has %d problems:\n  - %s", len(failures), strings.Join(failures, "\n  - "))
}

func gather(ctx context.Context, n Needs) (f facts, err error) {
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return f, err
	}
	f.root, f.kernel = os.Geteuid() == 0, unix.ByteSliceToString(name.Release[:])
	_, lookErr := exec.LookPath("nft")
	f.noNFT = lookErr != nil
	if !f.root {
		return f, nil // The rest would fail for that reason alone.
	}

	f.features = probeFeatures(ctx, neededFeatures(n, !f.noNFT), modprobe)
	f.memory, _ = Memory()
	f.ports = probePorts(ctx, n)
	if n.Home != "" {
		f.home = probeHome(n.Home, n.Nodes && len(f.features) == 0)
	}
	if n.Nodes {
		f.limits = slices.DeleteFunc(shortfalls(procSys, 1), func(s shortfall) bool { return unix.Access(s.path(procSys), unix.W_OK) == nil })
	}
	if n.Joined {
		f.kubelet = findKubelet()
	}
	if len(n.Ranges) > 0 {
		if f.routes, err = listRoutes(n.OwnLinks); err != nil {
			return f, err
		}
	}
	if f.cgroups, err = readCgroups(); err != nil {
		return f, err
	}
	return f, ctx.Err()
}

// CanLowerOOMScore tells whether this process may shield another from the out-of-memory killer.
func CanLowerOOMScore() bool {
	// The capability counts only in the first user namespace, which maps every id.
	if ids, err := os.ReadFile("/proc/self/uid_map"); err == nil && !slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"}) {
		return false
	}
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_RESOURCE) != 0
}
