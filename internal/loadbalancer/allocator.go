package loadbalancer

import (
	"cmp"
	"hash/crc32"
	"iter"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// allocator tracks which LoadBalancer holds which address and port. It does no I/O, and each reconciliation rebuilds it
// from the LoadBalancer objects.
type allocator struct {
	pools   pools
	host    edge.Host
	virtual netip.Prefix

	claims   map[netip.Addr][]claim // the oldest first
	virtuals map[netip.Addr]owner
}

// owner names a LoadBalancer object. The namespace is the project.
type owner = types.NamespacedName

type claim struct {
	owner   owner
	service string // for messages within the project
	ports   []v1.Port
}

func newAllocator(ps pools, host edge.Host, virtual netip.Prefix, balancers []v1.LoadBalancer) *allocator {
	b := &allocator{ps, host, virtual, make(map[netip.Addr][]claim, len(balancers)), make(map[netip.Addr]owner, len(balancers))}
	for _, lb := range oldestFirst(balancers) {
		b.addClaim(owner{Namespace: lb.Namespace, Name: lb.Name}, lb.Spec)
	}
	return b
}

// oldestFirst sorts by the precedence of claims. Two claims can collide, because a write that timed out may be applied late.
func oldestFirst(balancers []v1.LoadBalancer) []*v1.LoadBalancer {
	sorted := make([]*v1.LoadBalancer, len(balancers))
	for i := range balancers {
		sorted[i] = &balancers[i]
	}
	slices.SortFunc(sorted, func(a, b *v1.LoadBalancer) int {
		if by := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); by != 0 {
			return by
		}
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return sorted
}

// addClaim adds a claim. The owner's earlier claim stays, because nobody else may take it until the LoadBalancer object has changed.
func (b *allocator) addClaim(key owner, spec v1.LoadBalancerSpec) {
	if address := addrOf(spec.Address); address.IsValid() {
		b.claims[address] = append(b.claims[address], claim{key, spec.Cluster + "/" + spec.Service, spec.Ports})
	}
	if virtual := addrOf(spec.VirtualAddress); virtual.IsValid() && b.virtuals[virtual] == (owner{}) {
		b.virtuals[virtual] = key
	}
}

// heldByOtherProject reports whether another project holds the address.
func (b *allocator) heldByOtherProject(key owner, address netip.Addr) bool {
	claims := b.claims[address]
	return len(claims) > 0 && claims[0].owner.Namespace != key.Namespace
}

// portHolder returns the claim of another owner that holds a port of the address, or nil.
func (b *allocator) portHolder(key owner, address netip.Addr, port v1.Port) *claim {
	for i, c := range b.claims[address] {
		if slices.Contains(c.ports, port) {
			if c.owner == key {
				return nil
			}
			return &b.claims[address][i]
		}
	}
	return nil
}

// otherCluster returns another cluster that holds the address, if the address cannot be shared with that cluster.
func (b *allocator) otherCluster(cluster string, address netip.Addr) string {
	for _, c := range b.claims[address] {
		if other, _, _ := strings.Cut(c.service, "/"); b.host.MultiNode && other != cluster {
			return other
		}
	}
	return ""
}

// checkPort returns why the owner cannot use a port of an address, or nil if it can.
func (b *allocator) checkPort(key owner, p *pool, address netip.Addr, port v1.Port) *refusal {
	if c := b.portHolder(key, address, port); c != nil {
		return refuse(reasonPortHeld, "port %v of %s belongs to the Service %s; choose another port or address", port, address, c.service)
	}
	if b.host.Denies(p.arrivalAddress(address), edgePort(port)) {
		return refuse(reasonPortHeld, "a rule of the host's firewall closes or limits port %v of %s, or bans senders whom wetdock cannot list, as one by country does; choose another port, or accept it before that rule and limit its sources with wetdock firewall", port, address)
	}
	if b.host.UsesPort(p.arrivalAddress(address), edgePort(port)) {
		return refuse(reasonPortHeld, "port %v of %s belongs to the host itself; choose another port, or stop what listens there", port, address)
	}
	return nil
}

// checkPorts returns the refusal for the first port that cannot be used.
func (b *allocator) checkPorts(key owner, p *pool, address netip.Addr, ports []v1.Port) *refusal {
	for _, port := range ports {
		if refused := b.checkPort(key, p, address, port); refused != nil {
			return refused
		}
	}
	return nil
}

// candidates lists the addresses that a pool may assign automatically, best first: never used, then released longest
// ago, then the host's own. Services share only the host's own addresses without asking to.
func (b *allocator) candidates(p *pool) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		var own []netip.Addr
		offer := func(a netip.Addr) bool {
			switch {
			case b.host.Owns(p.arrivalAddress(a)):
				if p.reservedFor(a) == "" {
					own = append(own, a)
				}
			case len(b.claims[a]) == 0 && !b.host.IsUnassignable(a) && p.reservedFor(a) == "":
				return yield(a)
			}
			return true
		}
		released := make(map[netip.Addr]bool, len(p.Status.Released))
		for _, text := range p.Status.Released {
			released[addrOf(text)] = true
		}
		for a := p.addrRange.From(); p.addrRange.Contains(a); a = a.Next() {
			if !released[a] && !offer(a) {
				return
			}
		}
		for _, text := range p.Status.Released {
			if a := addrOf(text); p.addrRange.Contains(a) && !offer(a) {
				return
			}
		}
		slices.Values(own)(yield)
	}
}

// freeVirtual returns a free virtual address, searching from an offset derived from seed. That way an address is seldom
// reused soon, and the last packets of an old connection do not reach another Service.
func (b *allocator) freeVirtual(seed string) netip.Addr {
	size := 1 << (32 - b.virtual.Bits())
	start := int(crc32.ChecksumIEEE([]byte(seed)) >> 1)
	for i := range size {
		if a := ipam.Nth(b.virtual, (start+i)%size); b.virtuals[a] == (owner{}) {
			return a
		}
	}
	return netip.Addr{}
}

// addrOf returns the zero address for an empty field.
func addrOf(text string) (a netip.Addr) {
	if text != "" {
		a, _ = netip.ParseAddr(text)
	}
	return a
}

func edgePort(p v1.Port) edge.Port {
	return edge.Port{UDP: p.Protocol == corev1.ProtocolUDP, Number: uint16(p.Port)}
}
