package rtnetlink

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

type flowFilter func(*netlink.ConntrackFlow) bool

func (f flowFilter) MatchConntrackFlow(flow *netlink.ConntrackFlow) bool { return f(flow) }

// DeleteConntrackFlows deletes the tracked IPv4 connections that match. Where the kernel cannot list them, they time out instead.
func DeleteConntrackFlows(match func(*netlink.ConntrackFlow) bool) error {
	_, err := netlink.ConntrackDeleteFilters(netlink.ConntrackTable, netlink.FAMILY_V4, flowFilter(match))
	// A connection may end by itself between the listing and its deletion.
	for _, harmless := range []error{nil, unix.ENOENT, unix.EINVAL, unix.EOPNOTSUPP, netlink.ErrDumpInterrupted} {
		if errors.Is(err, harmless) {
			return nil
		}
	}
	return fmt.Errorf("delete conntrack entries: %w", err)
}
