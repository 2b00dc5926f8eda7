package edge

import (
	"fmt"
	"io"

	"github.com/vishvananda/netlink"
)

// MortalSink makes the sink as a link that goes when it is closed, or the process ends. Its routes go with it, and
// without those the kernel answers ARP for no load balancer: a killed edge does not contest its successor's addresses.
func MortalSink(serviceID string) (io.Closer, error) {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = sinkName(serviceID)
	link := &netlink.Tuntap{LinkAttrs: attrs, Mode: netlink.TUNTAP_MODE_TUN, Flags: netlink.TUNTAP_NO_PI, NonPersist: true, Queues: 1}
	if err := netlink.LinkAdd(link); err != nil {
		return nil, fmt.Errorf("make the link %s: %w; the node needs the tun module", attrs.Name, err)
	}
	return link.Fds[0], nil
}
