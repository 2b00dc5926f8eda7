package preflight

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/wire"
)

const cgroupRoot = "/sys/fs/cgroup"

type cgroups struct {
	unified, readOnly bool
	controllers       []string
}

func readCgroups() (cgroups, error) {
	if list, err := os.ReadFile(filepath.Join(cgroupRoot, "cgroup.controllers")); err == nil {
		return cgroups{unified: true, readOnly: isReadOnly(cgroupRoot), controllers: strings.Fields(string(list))}, nil
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup"))
	var c cgroups
	for _, m := range mounts {
		// A mount that another hides is still listed.
		if _, err := os.Stat(filepath.Join(m.Mountpoint, "cgroup.procs")); err == nil && filepath.Dir(m.Mountpoint) == cgroupRoot {
			c.controllers = append(c.controllers, strings.Split(m.VFSOptions, ",")...)
			c.readOnly = c.readOnly || isReadOnly(m.Mountpoint)
		}
	}
	return c, err
}

func isReadOnly(path string) bool { return errors.Is(unix.Access(path, unix.W_OK), unix.EROFS) }

// Memory returns the host's available and total memory in bytes, or -1 for a figure that is unknown.
func Memory() (available, total int64) {
	text, _ := os.ReadFile("/proc/meminfo")
	field := func(name string) int64 {
		_, rest, _ := strings.Cut(string(text), name+":")
		var kib int64
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return -1
		}
		return kib << 10
	}
	return field("MemAvailable"), field("MemTotal")
}

type port struct {
	address string
	user    string // empty if the caller chose the address
}

type failedPort struct {
	port
	err error
}

var nodePorts = []port{
	{":10250", "the kubelet"},
	{"127.0.0.1:10248", "the kubelet"},
	{"127.0.0.1:10249", "kube-proxy"},
	{":10256", "kube-proxy"},
	{wire.NodeAPI.String(), "the agent"},
}

func probePorts(ctx context.Context, n Needs) (failed []failedPort) {
	var ports []port
	for _, address := range n.Listen {
		ports = append(ports, port{address: address})
	}
	if n.Joined {
		ports = slices.Concat(ports, nodePorts)
	}
	for _, p := range ports {
		if err := p.try(ctx); err != nil {
			failed = append(failed, failedPort{p, err})
		}
	}
	return failed
}

func (p port) try(ctx context.Context) error {
	var lc net.ListenConfig
	if p.user != "" { // The agent's address does not exist yet.
		lc.Control = func(_, _ string, c syscall.RawConn) error {
			return c.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_IP, unix.IP_FREEBIND, 1) })
		}
	}
	l, err := lc.Listen(ctx, "tcp", p.address)
	if err != nil {
		return err
	}
	// Closing alone would leave the port taken while a child that was forked just now holds the socket.
	if raw, err := l.(*net.TCPListener).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) })
	}
	return l.Close()
}

// findKubelet searches only this network namespace, since the kubelets of local machines do not conflict.
func findKubelet() (pid int) {
	own, _ := os.Readlink("/proc/thread-self/ns/net")
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid)); string(name) != "kubelet\n" {
			continue
		}
		if theirs, err := os.Readlink(fmt.Sprintf("/proc/%d/ns/net", pid)); err == nil && theirs == own {
			return pid
		}
	}
	return 0
}
