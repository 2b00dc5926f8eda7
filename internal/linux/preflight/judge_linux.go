package preflight

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// kube-proxy's nftables mode needs this kernel.
const minMajor, minMinor = 5, 13

type verdict struct{ warnings, failures []string }

func (v *verdict) warn(format string, args ...any) {
	v.warnings = append(v.warnings, fmt.Sprintf(format, args...))
}

func (v *verdict) fail(format string, args ...any) {
	v.failures = append(v.failures, fmt.Sprintf(format, args...))
}

func judge(n Needs, f facts) (warnings, failures []string) {
	var v verdict
	if !f.root {
		v.fail("wetdock needs root to make namespaces and firewall rules; run it with sudo")
	}
	var major, minor int
	if _, err := fmt.Sscanf(f.kernel, "%d.%d", &major, &minor); err == nil && (major < minMajor || major == minMajor && minor < minMinor) {
		v.fail("Linux %s is too old; boot Linux %d.%d or newer", f.kernel, minMajor, minMinor)
	}
	if f.noNFT {
		v.fail("the program nft is not on PATH; install your distribution's nftables package")
	}
	if !f.root {
		return v.warnings, v.failures
	}
	for _, feature := range f.features {
		if errors.Is(feature.err, unix.EPERM) {
			v.fail("root is not allowed to use %s here (%v); run wetdock on the host itself, or in a privileged container", feature.name, feature.err)
		} else {
			v.fail("the kernel lacks %s (%v); %s", feature.name, feature.err, feature.remedy(f.kernel))
		}
	}
	v.cgroups(n, f.cgroups)
	if f.memory >= 0 && f.memory < n.MemoryBytes {
		v.fail("%s of memory is available and %s is needed; close other programs, or run fewer clusters or nodes", size(f.memory), size(n.MemoryBytes))
	}
	if n.Home != "" {
		v.home(n, f.home)
	}
	for _, s := range f.limits {
		v.warn("%s is %d and cannot be raised from here, so pods may fail to start; on the host, run sysctl -w %[1]s=%[3]d", s.name, s.have, s.need)
	}
	if f.kubelet != 0 {
		v.fail("a kubelet already runs here, as process %d; take this machine out of its cluster first (wetdock node leave, or kubeadm reset)", f.kubelet)
	}
	for _, p := range f.ports {
		v.port(p)
	}
	for _, wanted := range n.Ranges {
		if i := slices.IndexFunc(f.routes, func(r route) bool { return r.to.Overlaps(wanted) }); i >= 0 {
			v.fail("the range %s overlaps %s; choose another range, or disconnect that network or VPN", wanted, f.routes[i])
		}
	}
	return v.warnings, v.failures
}

func (v *verdict) cgroups(n Needs, c cgroups) {
	needed := []string{"cpu", "cpuset", "memory", "pids"}
	if !c.unified {
		needed = append(needed, "cpuacct", "devices", "freezer")
	}
	missing := slices.DeleteFunc(needed, func(name string) bool { return slices.Contains(c.controllers, name) })
	switch {
	case !c.unified && len(c.controllers) == 0:
		v.fail("no cgroups are mounted at %s; mount them, or, since ip netns exec hides them, enter the namespace with nsenter --net", cgroupRoot)
	case c.readOnly:
		v.fail("%s is read-only; run wetdock on the host itself, or in a privileged container", cgroupRoot)
	case n.Nodes && len(missing) > 0:
		v.fail("nodes need cgroup controllers that are off: %s; add cgroup_enable=%s to the kernel's command line and reboot, or, in a container, delegate them to it",
			strings.Join(missing, ", "), strings.Join(missing, " cgroup_enable="))
	}
}

func (v *verdict) home(n Needs, h home) {
	const move = "set WETDOCK_HOME to a folder on a local file system such as ext4, XFS or Btrfs"
	switch {
	case h.err != nil:
		v.fail("%s cannot be wetdock's home (%v); %s", n.Home, h.err, move)
		return
	case h.readOnly:
		v.fail("%s is on a read-only file system; %s", n.Home, move)
		return
	case h.noExec:
		v.fail("%s is on a file system mounted with noexec; mount it with exec, or %s", n.Home, move)
	case h.overlayErr != nil:
		v.fail("%s is on a file system that overlayfs cannot use for containers (%v); %s", n.Home, h.overlayErr, move)
	case h.inMemory:
		v.warn("%s is kept in memory, so its data ends with this boot; to keep it, %s", n.Home, move)
	}
	if h.free < n.DiskBytes {
		v.fail("%s has %s free and %s is needed; free some space, or set WETDOCK_HOME to a folder on a larger disk", n.Home, size(h.free), size(n.DiskBytes))
	}
}

func (v *verdict) port(p failedPort) {
	switch {
	case p.user != "":
		v.fail("%s, which %s needs, is in use; stop the program that holds it (ss -ltnp names it)", p.address, p.user)
	case errors.Is(p.err, unix.EADDRINUSE):
		v.fail("%s is in use; stop the program that holds it (ss -ltnp names it), or choose another port with --listen", p.address)
	case errors.Is(p.err, unix.EADDRNOTAVAIL):
		v.fail("%s is not an address of this host; give --listen one that ip address shows", p.address)
	default:
		v.fail("cannot listen on %q (%v); give --listen a HOST:PORT", p.address, p.err)
	}
}

func size(bytes int64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}
