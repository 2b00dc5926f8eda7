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

// book knows who holds which address and port. It only keeps books, and is made anew from the records for each pass.
type book struct {
	pools   pools
	host    edge.Host
	virtual netip.Prefix

	claims   map[netip.Addr][]claim // the oldest first
	virtuals map[netip.Addr]owner
}

// owner names a record. Its namespace is its project.
type owner = types.NamespacedName

type claim struct {
	owner   owner
	service string // for messages within the project
	ports   []v1.Port
}

func newBook(ps pools, host edge.Host, virtual netip.Prefix, records []v1.LoadBalancer) *book {
	b := &book{ps, host, virtual, make(map[netip.Addr][]claim, len(records)), make(map[netip.Addr]owner, len(records))}
	for _, lb := range oldestFirst(records) {
		b.enter(owner{Namespace: lb.Namespace, Name: lb.Name}, lb.Spec)
	}
	return b
}

// oldestFirst is the order in which claims count, should two ever collide: a write that timed out may land late.
func oldestFirst(records []v1.LoadBalancer) []*v1.LoadBalancer {
	sorted := make([]*v1.LoadBalancer, len(records))
	for i := range records {
		sorted[i] = &records[i]
	}
	slices.SortFunc(sorted, func(a, b *v1.LoadBalancer) int {
		if by := a.CreationTimestamp.Compare(b.CreationTimestamp.Time); by != 0 {
			return by
		}
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return sorted
}

// enter adds a claim. An owner's earlier one stays: nobody else may have that before its record has changed.
func (b *book) enter(who owner, spec v1.LoadBalancerSpec) {
	if address := addrOf(spec.Address); address.IsValid() {
		b.claims[address] = append(b.claims[address], claim{who, spec.Cluster + "/" + spec.Service, spec.Ports})
	}
	if virtual := addrOf(spec.VirtualAddress); virtual.IsValid() && b.virtuals[virtual] == (owner{}) {
		b.virtuals[virtual] = who
	}
}

// foreign tells whether another project holds the address.
func (b *book) foreign(who owner, address netip.Addr) bool {
	claims := b.claims[address]
	return len(claims) > 0 && claims[0].owner.Namespace != who.Namespace
}

// rival is whoever else holds a port of the address.
func (b *book) rival(who owner, address netip.Addr, port v1.Port) *claim {
	for i, c := range b.claims[address] {
		if slices.Contains(c.ports, port) {
			if c.owner == who {
				return nil
			}
			return &b.claims[address][i]
		}
	}
	return nil
}

// otherCluster names a cluster that holds the address, if the address cannot be shared with it.
func (b *book) otherCluster(cluster string, address netip.Addr) string {
	for _, c := range b.claims[address] {
		if other, _, _ := strings.Cut(c.service, "/"); b.host.Several && other != cluster {
			return other
		}
	}
	return ""
}

// obstacle says why who cannot use a port of an address.
func (b *book) obstacle(who owner, p *pool, address netip.Addr, port v1.Port) *refusal {
	if c := b.rival(who, address, port); c != nil {
		return refuse(reasonPortHeld, "port %v of %s belongs to the Service %s; choose another port or address", port, address, c.service)
	}
	if b.host.Denies(p.arrives(address), edgePort(port)) {
		return refuse(reasonPortHeld, "a rule of the host's firewall closes or limits port %v of %s, or bans senders whom wetdock cannot list, as one by country does; choose another port, or accept it before that rule and limit its sources with wetdock firewall", port, address)
	}
	if b.host.Keeps(p.arrives(address), edgePort(port)) {
		return refuse(reasonPortHeld, "port %v of %s belongs to the host itself; choose another port, or stop what listens there", port, address)
	}
	return nil
}

// obstacles gives the first obstacle among the ports.
func (b *book) obstacles(who owner, p *pool, address netip.Addr, ports []v1.Port) *refusal {
	for _, port := range ports {
		if why := b.obstacle(who, p, address, port); why != nil {
			return why
		}
	}
	return nil
}

// candidates lists what a pool may hand out unasked, best first: what was never used, then what was released longest
// ago, and then the host's own addresses, which are the only ones that Services share without asking.
func (b *book) candidates(p *pool) iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		var own []netip.Addr
		offer := func(a netip.Addr) bool {
			switch {
			case b.host.Owns(p.arrives(a)):
				if p.reservedFor(a) == "" {
					own = append(own, a)
				}
			case len(b.claims[a]) == 0 && !b.host.Spoken(a) && p.reservedFor(a) == "":
				return yield(a)
			}
			return true
		}
		released := make(map[netip.Addr]bool, len(p.Status.Released))
		for _, text := range p.Status.Released {
			released[addrOf(text)] = true
		}
		for a := p.span.From(); p.span.Contains(a); a = a.Next() {
			if !released[a] && !offer(a) {
				return
			}
		}
		for _, text := range p.Status.Released {
			if a := addrOf(text); p.span.Contains(a) && !offer(a) {
				return
			}
		}
		slices.Values(own)(yield)
	}
}

// freeVirtual starts its search at a place that follows from seed. So a virtual address is seldom used again soon,
// and the last packets of an old connection reach no stranger.
func (b *book) freeVirtual(seed string) netip.Addr {
	size := 1 << (32 - b.virtual.Bits())
	start := int(crc32.ChecksumIEEE([]byte(seed)) >> 1)
	for i := range size {
		if a := ipam.Nth(b.virtual, (start+i)%size); b.virtuals[a] == (owner{}) {
			return a
		}
	}
	return netip.Addr{}
}

// addrOf gives the zero address for an empty field.
func addrOf(text string) (a netip.Addr) {
	if text != "" {
		a, _ = netip.ParseAddr(text)
	}
	return a
}

func edgePort(p v1.Port) edge.Port {
	return edge.Port{UDP: p.Protocol == corev1.ProtocolUDP, Number: uint16(p.Port)}
}
