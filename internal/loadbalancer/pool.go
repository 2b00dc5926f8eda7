package loadbalancer

import (
	"cmp"
	"net/netip"
	"slices"

	"go4.org/netipx"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// pool is an accepted AddressPool with its addresses parsed.
type pool struct {
	*v1.AddressPool
	addrRange netipx.IPRange
	local     netip.Addr // where packets arrive, behind NAT
}

// pools is sorted by name.
type pools []pool

func acceptedPools(all []v1.AddressPool) (ps pools) {
	for i := range all {
		if addrRange, err := ipam.ParseRange(all[i].Spec.Range); err == nil && all[i].Status.Accepted {
			local, _ := netip.ParseAddr(all[i].Status.LocalAddress)
			ps = append(ps, pool{&all[i], addrRange, local})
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

func (ps pools) containing(address netip.Addr) *pool {
	return ps.find(func(p pool) bool { return p.addrRange.Contains(address) })
}

// kind returns the pool's type, or "" for a nil pool.
func (p *pool) kind() v1.Exposure {
	if p == nil {
		return ""
	}
	return p.Spec.Type
}

func (ps pools) grantedTo(project string) pools {
	return slices.DeleteFunc(slices.Clone(ps), func(p pool) bool { return !p.GrantedTo(project) })
}

// defaultFor returns the default pool of a type. ps must be the pools of one project.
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

// arrivalRanges lists the addresses at which the pools' packets arrive at the host.
func (ps pools) arrivalRanges() (all []netipx.IPRange) {
	for _, p := range ps {
		all = append(all, netipx.IPRangeFrom(p.arrivalAddress(p.addrRange.From()), p.arrivalAddress(p.addrRange.To())))
	}
	return all
}

func (p pool) arrivalAddress(address netip.Addr) netip.Addr { return cmp.Or(p.local, address) }

// reservedFor returns the project that an address is reserved for, or "".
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

// maxReleased bounds a pool's list of released addresses. An address that drops off the list was released before all the rest.
const maxReleased = 1024

// afterRelease returns a pool's list of released addresses with these addresses moved to the end.
func afterRelease(released, addresses []string) []string {
	all := slices.DeleteFunc(slices.Clone(released), func(a string) bool { return slices.Contains(addresses, a) })
	all = append(all, addresses...)
	return all[max(0, len(all)-maxReleased):]
}
