package edge

import (
	"fmt"
	"io"

	"github.com/vishvananda/netlink"
)

// EphemeralSink creates the sink as a link that is deleted, with its routes, when it is closed or the process exits.
// Without those routes the kernel answers ARP for no load balancer, so a killed edge does not compete for its
// successor's addresses.
func EphemeralSink(serviceID string) (io.Closer, error) {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = sinkName(serviceID)
	link := &netlink.Tuntap{LinkAttrs: attrs, Mode: netlink.TUNTAP_MODE_TUN, Flags: netlink.TUNTAP_NO_PI, NonPersist: true, Queues: 1}
	if err := netlink.LinkAdd(link); err != nil {
		return nil, fmt.Errorf("create the link %s: %w; the node needs the tun module", attrs.Name, err)
	}
	return link.Fds[0], nil
}
