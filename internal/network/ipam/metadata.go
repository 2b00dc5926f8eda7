package ipam

import (
	"net/netip"
	"slices"
)

// Metadata holds the IPv4 addresses at which clouds hand a host its credentials: the link-local range,
// and Alibaba's, Azure's and Oracle's outside it. Neither pods nor webhooks may reach them.
var Metadata = prefixes("169.254.0.0/16", "100.100.100.200/32", "168.63.129.16/32", "192.0.0.192/32")

// IsMetadata reports whether addr is in Metadata.
func IsMetadata(addr netip.Addr) bool {
	return slices.ContainsFunc(Metadata, func(p netip.Prefix) bool { return p.Contains(addr) })
}
