//go:build linux

package gateway

import (
	"net/netip"
	"slices"
	"strings"
)

// routes is one version of the configuration, indexed. It never changes.
type routes struct {
	Config
	byID    map[string]*Machine
	byName  map[string]*Machine
	byRange map[netip.Prefix]*Machine // addresses too
	lengths []int                     // of the prefixes in byRange, longest first
}

func newRoutes(c Config) *routes {
	r := &routes{Config: c, byID: map[string]*Machine{}, byName: map[string]*Machine{}, byRange: map[netip.Prefix]*Machine{}}
	for i := range c.Machines {
		m := &c.Machines[i]
		r.byID[m.ID] = m
		if !m.Router {
			r.byName[strings.ToLower(m.Name)] = m
		}
		for _, p := range []netip.Prefix{netip.PrefixFrom(m.Address, m.Address.BitLen()), m.PodRange.Masked()} {
			if p.IsValid() {
				r.byRange[p] = m
				r.lengths = append(r.lengths, p.Bits())
			}
		}
	}
	slices.SortFunc(r.lengths, func(a, b int) int { return b - a })
	r.lengths = slices.Compact(r.lengths)
	return r
}

// owner returns the machine whose address or pod range holds addr, or nil.
func (r *routes) owner(addr netip.Addr) *Machine {
	for _, bits := range r.lengths {
		p, _ := addr.Prefix(bits)
		if m := r.byRange[p]; m != nil {
			return m
		}
	}
	return nil
}

// route returns the machine whose agent must dial host, and the name to dial. If m is nil, any agent will do,
// and known is false if a newer configuration might name a machine.
func (r *routes) route(host string) (m *Machine, dial string, known bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		m = r.owner(addr.Unmap())
		return m, host, m != nil || r.ServiceRange.Contains(addr.Unmap())
	}
	m = r.byName[strings.ToLower(strings.TrimSuffix(host, "."))]
	if m != nil {
		return m, m.Address.String(), true
	}
	return nil, host, false
}

// The outcomes of relaying a packet. They are the values of a metric's label.
const (
	packetRelayed     = "relayed"
	packetMalformed   = "malformed"
	packetSpoofed     = "foreign_source"
	packetNoOwner     = "no_owner"
	packetUndelivered = "dropped"
)

// nextHop returns the machine to relay an IPv4 packet to, if there is one, and the outcome.
func (r *routes) nextHop(senderID string, packet []byte) (*Machine, string) {
	if len(packet) < 20 || packet[0]>>4 != 4 {
		return nil, packetMalformed
	}
	from := r.owner(netip.AddrFrom4([4]byte(packet[12:16])))
	if from == nil || from.ID != senderID {
		return nil, packetSpoofed
	}
	to := r.owner(netip.AddrFrom4([4]byte(packet[16:20])))
	if to == nil || to == from {
		return nil, packetNoOwner
	}
	return to, packetRelayed
}
