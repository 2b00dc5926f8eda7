// Package rtnetlink holds shared helpers for netlink, network sysctls and TUN devices. Everything acts in the network
// namespace of the calling thread.
package rtnetlink

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
)

// Dump calls list, and retries if a change in the kernel interrupted the dump.
func Dump[T any](list func() ([]T, error)) (items []T, err error) {
	for range 10 {
		if items, err = list(); !errors.Is(err, netlink.ErrDumpInterrupted) {
			break
		}
	}
	return items, err
}

// IsNoLink reports whether err says that there is no such link.
func IsNoLink(err error) bool {
	_, ok := errors.AsType[netlink.LinkNotFoundError](err)
	return ok
}

// Addr converts ip. It returns the zero address for nil.
func Addr(ip net.IP) netip.Addr {
	addr, _ := netipx.FromStdIP(ip)
	return addr
}

// Prefix converts n. It treats nil as the IPv4 default route.
func Prefix(n *net.IPNet) netip.Prefix {
	if n == nil {
		return netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	bits, _ := n.Mask.Size()
	return netip.PrefixFrom(Addr(n.IP), bits)
}

// Single is the prefix that holds only addr.
func Single(addr netip.Addr) netip.Prefix { return netip.PrefixFrom(addr, addr.BitLen()) }

// Sysctl reads a sysctl under /proc/sys/net. It returns "" if the kernel has no such sysctl.
func Sysctl(name string) (string, error) {
	value, err := os.ReadFile("/proc/sys/net/" + name)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(value)), err
}

// SetSysctl writes a sysctl if it exists and differs. A kernel may lack IPv6 or br_netfilter, and a link may have been deleted.
func SetSysctl(name, value string) error {
	if now, err := Sysctl(name); err != nil || now == "" || now == value {
		return err
	}
	return os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o644)
}
