package dataplane

import "net/netip"

// nodePort is where kube-proxy tells whether its node can take traffic.
const nodePort = 10256

// verdict is what the probes of one address and port have shown.
type verdict int

const (
	unknown verdict = iota
	passing
	// restarting is a port that passed a moment ago and now refuses connections. Its node is up, and kube-proxy's rules still forward.
	restarting
	failing
)

type health map[netip.AddrPort]verdict

// probes lists all that must be asked.
func (c Config) probes() (all []netip.AddrPort) {
	if len(c.Services) == 0 {
		return nil
	}
	for _, n := range c.Nodes {
		all = append(all, netip.AddrPortFrom(n.Address, nodePort))
		for _, s := range c.Services {
			if s.HealthCheckPort != 0 {
				all = append(all, netip.AddrPortFrom(n.Address, s.HealthCheckPort))
			}
		}
	}
	return all
}

// of tells whether a node can serve s.
func (h health) of(node netip.Addr, s Service) verdict {
	alive := h[netip.AddrPortFrom(node, nodePort)]
	if alive == unknown || alive == failing || s.HealthCheckPort == 0 {
		return alive
	}
	if pods := h[netip.AddrPortFrom(node, s.HealthCheckPort)]; pods != passing {
		return pods
	}
	return alive
}

// choose picks the nodes that get new connections. With none, soon tells that an answer is still awaited.
func choose(nodes []Node, s Service, h health) (backends []Node, soon bool) {
	var lastResort []Node
	for _, n := range nodes {
		switch v := h.of(n.Address, s); {
		case n.Excluded, v == failing:
		case v == unknown:
			soon = true
		case v == restarting, n.Draining && s.HealthCheckPort == 0: // With local traffic, the pods that are left on a draining node still want theirs.
			lastResort = append(lastResort, n)
		default:
			backends = append(backends, n)
		}
	}
	if len(backends) == 0 {
		return lastResort, soon
	}
	return backends, soon
}

// mark stands for a node in a connection: its place in the block.
func mark(node netip.Addr) uint32 {
	a := node.As4()
	return uint32(a[2]&3)<<8 | uint32(a[3])
}
