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

type results struct{ warnings, failures []string }

func (res *results) warn(format string, args ...any) {
	res.warnings = append(res.warnings, fmt.Sprintf(format, args...))
}

func (res *results) fail(format string, args ...any) {
	res.failures = append(res.failures, fmt.Sprintf(format, args...))
}

func evaluate(n Needs, f facts) (warnings, failures []string) {
	var res results
	if !f.root {
		res.fail("wetdock needs root to make namespaces and firewall rules; run it with sudo")
	}
	var major, minor int
	if _, err := fmt.Sscanf(f.kernel, "%d.%d", &major, &minor); err == nil && (major < minMajor || major == minMajor && minor < minMinor) {
		res.fail("Linux %s is too old; boot Linux %d.%d or newer", f.kernel, minMajor, minMinor)
	}
	if f.noNFT {
		res.fail("nft is not on PATH; install your distribution's nftables package")
	}
	if !f.root {
		return res.warnings, res.failures
	}
	for _, feature := range f.features {
		if errors.Is(feature.err, unix.EPERM) {
			res.fail("root is not allowed to use %s here (%v); run wetdock on the host itself, or in a privileged container",
				feature.name, feature.err)
		} else {
			res.fail("the kernel lacks %s (%v); %s", feature.name, feature.err, feature.remedy(f.kernel))
		}
	}
	res.cgroups(n, f.cgroups)
	if f.memory >= 0 && f.memory < n.MemoryBytes {
		res.fail("%s of memory is available and %s is needed; close other programs, or run fewer clusters or nodes",
			size(f.memory), size(n.MemoryBytes))
	}
	if n.Home != "" {
		res.home(n, f.home)
	}
	for _, s := range f.limits {
		res.warn("%s is %d and cannot be raised from here, so pods may fail to start; on the host, run sysctl -w %[1]s=%[3]d",
			s.name, s.have, s.need)
	}
	if f.kubelet != 0 {
		res.fail("a kubelet already runs here, as process %d; take this machine out of its cluster first (wetdock node leave, or kubeadm reset)",
			f.kubelet)
	}
	for _, p := range f.ports {
		res.port(p)
	}
	for _, wanted := range n.Ranges {
		if i := slices.IndexFunc(f.routes, func(r route) bool { return r.to.Overlaps(wanted) }); i >= 0 {
			res.fail("the range %s overlaps %s; choose another range, or disconnect that network or VPN", wanted, f.routes[i])
		}
	}
	return res.warnings, res.failures
}

func (res *results) cgroups(n Needs, c cgroups) {
	needed := []string{"cpu", "cpuset", "memory", "pids"}
	if !c.unified {
		needed = append(needed, "cpuacct", "devices", "freezer")
	}
	missing := slices.DeleteFunc(needed, func(name string) bool { return slices.Contains(c.controllers, name) })
	switch {
	case !c.unified && len(c.controllers) == 0:
		res.fail("no cgroups are mounted at %s; mount them, or, since ip netns exec hides them, enter the namespace with nsenter --net",
			cgroupRoot)
	case c.readOnly:
		res.fail("%s is read-only; run wetdock on the host itself, or in a privileged container", cgroupRoot)
	case n.Nodes && len(missing) > 0:
		res.fail("nodes need cgroup controllers that are off: %s; add cgroup_enable=%s to the kernel's command line and reboot, or, in a container, delegate them to it",
			strings.Join(missing, ", "), strings.Join(missing, " cgroup_enable="))
	}
}

func (res *results) home(n Needs, h home) {
	const move = "set WETDOCK_HOME to a directory on a local file system such as ext4, XFS or Btrfs"
	switch {
	case h.err != nil:
		res.fail("%s cannot be wetdock's home (%v); %s", n.Home, h.err, move)
		return
	case h.readOnly:
		res.fail("%s is on a read-only file system; %s", n.Home, move)
		return
	case h.noExec:
		res.fail("%s is on a file system mounted with noexec; mount it with exec, or %s", n.Home, move)
	case h.overlayErr != nil:
		res.fail("%s is on a file system that overlayfs cannot use for containers (%v); %s", n.Home, h.overlayErr, move)
	case h.inMemory:
		res.warn("%s is kept in memory, so its data ends with this boot; to keep it, %s", n.Home, move)
	}
	if h.free < n.DiskBytes {
		res.fail("%s has %s free and %s is needed; free some space, or set WETDOCK_HOME to a directory on a larger disk",
			n.Home, size(h.free), size(n.DiskBytes))
	}
}

func (res *results) port(p failedPort) {
	switch {
	case p.user != "":
		res.fail("%s, which %s needs, is in use; stop the program that holds it (ss -ltnp names it)", p.address, p.user)
	case errors.Is(p.err, unix.EADDRINUSE):
		res.fail("%s is in use; stop the program that holds it (ss -ltnp names it), or choose another port with --listen", p.address)
	case errors.Is(p.err, unix.EADDRNOTAVAIL):
		res.fail("%s is not an address of this host; give --listen one that ip address shows", p.address)
	default:
		res.fail("cannot listen on %q (%v); give --listen a HOST:PORT", p.address, p.err)
	}
}

func size(bytes int64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}
