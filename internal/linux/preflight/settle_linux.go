package preflight

import (
	"fmt"
	"net"
	"syscall"

	"github.com/vishvananda/netlink"
)

// Settle gives a process that acts on the host what any ordinary one has: loopback, which a new network namespace
// lacks, and the usual umask. Under a strict one, containers could not read their own root.
func Settle() error {
	syscall.Umask(0o022)
	lo, err := netlink.LinkByName("lo")
	if err == nil && lo.Attrs().Flags&net.FlagUp == 0 {
		err = netlink.LinkSetUp(lo)
	}
	if err != nil {
		return fmt.Errorf("loopback is down (%w); as root, run: ip link set lo up", err)
	}
	return nil
}
