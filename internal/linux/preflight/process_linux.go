package preflight

import (
	"fmt"
	"net"
	"syscall"

	"github.com/vishvananda/netlink"
)

// PrepareProcess sets up what a process that acts on the host relies on. It brings up loopback, which is down in a new
// network namespace, and sets the usual umask. Under a strict umask, containers could not read their own root.
func PrepareProcess() error {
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
