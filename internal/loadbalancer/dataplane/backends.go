package dataplane

import "net/netip"

// healthzPort is where kube-proxy reports whether its node can take traffic.
const healthzPort = 10256

// probeState is the result of probing one address and port.
type probeState int

const (
	unknown probeState = iota
	passing
	// restarting is a port that passed a moment ago and now refuses connections. Its node is up, and kube-proxy's rules still forward.
	restarting
	failing
)

type health map[netip.AddrPort]probeState

// probeTargets lists every address and port that must be probed.
func (c Config) probeTargets() (all []netip.AddrPort) {
	if len(c.Services) == 0 {
		return nil
	}
	for _, n := range c.Nodes {
		all = append(all, netip.AddrPortFrom(n.Address, healthzPort))
		for _, s := range c.Services {
			if s.HealthCheckPort != 0 {
				all = append(all, netip.AddrPortFrom(n.Address, s.HealthCheckPort))
			}
		}
	}
	return all
}

// nodeState returns whether a node can serve s.
func (h health) nodeState(node netip.Addr, s Service) probeState {
	alive := h[netip.AddrPortFrom(node, healthzPort)]
	if alive == unknown || alive == failing || s.HealthCheckPort == 0 {
		return alive
	}
	if pods := h[netip.AddrPortFrom(node, s.HealthCheckPort)]; pods != passing {
		return pods
	}
	return alive
}

// chooseBackends picks the nodes that get new connections. pending reports that a probe has no result yet, which matters
// if there are none.
func chooseBackends(nodes []Node, s Service, h health) (backends []Node, pending bool) {
	var lastResort []Node
	for _, n := range nodes {
		switch v := h.nodeState(n.Address, s); {
		case n.Excluded, v == failing:
		case v == unknown:
			pending = true
		case v == restarting, n.Draining && s.HealthCheckPort == 0:
			// With local traffic, the pods that remain on a draining node still need their traffic.
			lastResort = append(lastResort, n)
		default:
			backends = append(backends, n)
		}
	}
	if len(backends) == 0 {
		return lastResort, pending
	}
	return backends, pending
}

// mark returns the connection mark for a node, which is the node's offset in the block.
func mark(node netip.Addr) uint32 {
	a := node.As4()
	return uint32(a[2]&3)<<8 | uint32(a[3])
}
