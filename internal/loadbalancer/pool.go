package loadbalancer

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// pool is an AddressPool that was accepted, parsed.
type pool struct {
	*v1.AddressPool
	span  netipx.IPRange
	local netip.Addr // where packets arrive, behind NAT
}

// pools are in order of name.
type pools []pool

func acceptedPools(all []v1.AddressPool) (ps pools) {
	for i := range all {
		if span, err := ipam.ParseRange(all[i].Spec.Range); err == nil && all[i].Status.Accepted {
			local, _ := netip.ParseAddr(all[i].Status.LocalAddress)
			ps = append(ps, pool{&all[i], span, local})
		}
	}
	slices.SortFunc(ps, func(a, b pool) int { return cmp.Compare(a.Name, b.Name) })
	return ps
}

func (ps pools) find(match func(pool) bool) *pool {
	if i := slices.IndexFunc(ps, match); i >= 0 {
		return &ps[i]
	}
	return nil
}

func (ps pools) named(name string) *pool {
	return ps.find(func(p pool) bool { return p.Name == name })
}

func (ps pools) holding(address netip.Addr) *pool {
	return ps.find(func(p pool) bool { return p.span.Contains(address) })
}

// kind is empty for no pool.
func (p *pool) kind() v1.Exposure {
	if p == nil {
		return ""
	}
	return p.Spec.Type
}

func (ps pools) grantedTo(project string) pools {
	return slices.DeleteFunc(slices.Clone(ps), func(p pool) bool { return !p.GrantedTo(project) })
}

// defaultFor takes the pools of one project.
func (ps pools) defaultFor(kind v1.Exposure) *pool {
	all := make([]*v1.AddressPool, len(ps))
	for i, p := range ps {
		all[i] = p.AddressPool
	}
	if chosen := v1.DefaultPool(all, kind); chosen != nil {
		return ps.named(chosen.Name)
	}
	return nil
}

// arrivals lists the addresses at which the pools' packets come to the host.
func (ps pools) arrivals() (all []netipx.IPRange) {
	for _, p := range ps {
		all = append(all, netipx.IPRangeFrom(p.arrives(p.span.From()), p.arrives(p.span.To())))
	}
	return all
}

func (p pool) arrives(address netip.Addr) netip.Addr { return cmp.Or(p.local, address) }

// reservedFor is the project that an address is kept for, or empty.
func (p pool) reservedFor(address netip.Addr) string {
	if len(p.Spec.Reserved) == 0 {
		return ""
	}
	text := address.String()
	if i := slices.IndexFunc(p.Spec.Reserved, func(r v1.Reservation) bool { return r.Address == text }); i >= 0 {
		return cmp.Or(p.Spec.Reserved[i].Project, v1.DefaultProject)
	}
	return ""
}

// maxReleased bounds a pool's memory of released addresses. One that it forgets was released before all the rest.
const maxReleased = 1024

// afterRelease is a pool's list of released addresses, with these as the latest.
func afterRelease(released, addresses []string) []string {
	all := slices.DeleteFunc(slices.Clone(released), func(a string) bool { return slices.Contains(addresses, a) })
	all = append(all, addresses...)
	return all[max(0, len(all)-maxReleased):]
}
