// Package preflight checks, before anything is started, for problems that would keep wetdock from working on a host.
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

// Needs is what the caller requires of the host.
type Needs struct {
	Home        string   // need not exist yet
	Listen      []string // TCP addresses that must be free
	Nodes       bool     // the host will run containers
	Joined      bool     // the host itself will be a node; implies Nodes
	MemoryBytes int64
	DiskBytes   int64
	Ranges      []netip.Prefix // must not overlap the host's routes
	OwnLinks    string         // the name prefix of links whose routes are ignored
}

// facts holds what the probes found. Fields that Needs does not call for are left zero.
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
	limits   []shortfall // those that cannot be raised
}

// Check reports every failure at once, each with its remedy. Its only lasting effect is to load the kernel modules that it needed.
func Check(ctx context.Context, n Needs) (warnings []string, err error) {
	n.Nodes = n.Nodes || n.Joined
	f, err := gather(ctx, n)
	if err != nil {
		return nil, fmt.Errorf("check this host: %w", err)
	}
	warnings, failures := evaluate(n, f)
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
	f.root = os.Geteuid() == 0
	f.kernel = unix.ByteSliceToString(name.Release[:])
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
		f.routes, err = listRoutes(n.OwnLinks)
		if err != nil {
			return f, err
		}
	}
	f.cgroups, err = readCgroups()
	if err != nil {
		return f, err
	}
	return f, ctx.Err()
}

// CanLowerOOMScore reports whether this process may protect another from the OOM killer.
func CanLowerOOMScore() bool {
	// The capability counts only in the initial user namespace, which maps every id.
	if ids, err := os.ReadFile("/proc/self/uid_map"); err == nil &&
		!slices.Equal(strings.Fields(string(ids)), []string{"0", "0", "4294967295"}) {
		return false
	}
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SYS_RESOURCE) != 0
}
