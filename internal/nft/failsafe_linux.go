package nft

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net/netip"
	"slices"
	"sync"

	"github.com/vishvananda/netlink"
	"go4.org/netipx"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/rtnl"
)

// Failsafe blocks the packets that a table filters for as long as the table is missing, with no process involved.
//
// The table sets a bit in these packets' marks, and XFRM policies, which a flush of nftables leaves alone, block the
// packets that lack it. Routing rules could not do this: they do not see local delivery, and they also apply to the
// reverse-path filter and to proxy ARP, where there is no mark.
type Failsafe struct {
	Bit Bit
	// Input and Forward select IPv4 packets by the addresses that they arrived with, before any translation.
	Input, Forward []Selector
	// Exempt is the part of Input that passes without the table.
	Exempt []Selector
}

// Selector matches packets. A zero field matches all of them.
type Selector struct {
	From, To netip.Prefix
	Protocol uint8
	Port     uint16 // the destination
}

// Bit is a bit of a packet's mark. Tables that filter the same packets need different ones.
type Bit uint32

// The bits. kube-proxy, the portmap plugin, Calico and Tailscale use none of them.
const (
	PolicyBit     Bit = 0x400
	FilterBit     Bit = 0x800
	ForwardingBit Bit = 0x1000
)

// Chains set the bit after other programs have set their marks, and clear it once the policies have seen it.
func (f Failsafe) Chains() []Chain {
	var rules []string
	for _, s := range slices.Concat(f.Input, f.Forward) {
		for _, match := range s.matches() {
			if rule := fmt.Sprintf("%s meta mark set meta mark | %#x accept", match, f.Bit); !slices.Contains(rules, rule) {
				rules = append(rules, rule)
			}
		}
	}
	return []Chain{
		{Name: "failsafe_set", Hook: "filter hook prerouting priority 1000", Rules: rules},
		{Name: "failsafe_clear", Hook: "filter hook forward priority -1000", Rules: []string{
			fmt.Sprintf("meta nfproto ipv4 meta mark set meta mark & %#x", ^f.Bit),
		}},
	}
}

// matches cover at least the selector's packets, which DNAT may have changed by now.
func (s Selector) matches() []string {
	switch {
	case s.From.IsValid():
		return []string{fmt.Sprint("ip saddr ", s.From)}
	case s.To.IsValid():
		return []string{fmt.Sprint("ip daddr ", s.To), fmt.Sprint("ct original ip daddr ", s.To), fmt.Sprint("ct reply ip daddr ", s.To)}
	}
	// The host's own packets keep their marks, which a VPN may compare whole.
	return []string{"meta nfproto ipv4 fib daddr type unicast"}
}

// xfrmPolicy is what tells one of a table's policies from another.
type xfrmPolicy struct {
	Selector
	direction netlink.Dir
	block     Bit // zero allows
}

// blockPriority tells a table's policies from all others. It is odd, and the table's exemptions have the number before
// it. Every real IPsec policy has a lower number, and so comes first.
func blockPriority(table string) int { return 1<<30 | int(crc32.ChecksumIEEE([]byte(table))>>2) | 1 }

func (p xfrmPolicy) forKernel(table string) *netlink.XfrmPolicy {
	policy := &netlink.XfrmPolicy{
		Src: netipx.PrefixIPNet(p.From), Dst: netipx.PrefixIPNet(p.To), Proto: netlink.Proto(p.Protocol), DstPort: int(p.Port),
		Dir: p.direction, Priority: blockPriority(table) - 1,
	}
	if p.block != 0 {
		policy.Priority, policy.Action, policy.Mark = blockPriority(table), netlink.XFRM_POLICY_BLOCK, &netlink.XfrmMark{Mask: uint32(p.block)}
	}
	return policy
}

// policies lists the exemptions first, so that they are never missing behind a block.
func (f Failsafe) policies() (all []xfrmPolicy) {
	everywhere := netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	add := func(selectors []Selector, direction netlink.Dir, block Bit) {
		for _, s := range selectors {
			s.From, s.To = cmp.Or(s.From, everywhere), cmp.Or(s.To, everywhere)
			all = append(all, xfrmPolicy{s, direction, block})
		}
	}
	add(f.Exempt, netlink.XFRM_DIR_IN, 0)
	add(f.Input, netlink.XFRM_DIR_IN, f.Bit)
	add(f.Forward, netlink.XFRM_DIR_FWD, f.Bit)
	return all
}

var warnOfNoXFRM = sync.OnceFunc(func() {
	slog.Warn("the kernel has no xfrm_user module, so nothing blocks packets between a flush of nftables and its repair")
})

// Arm makes these the table's policies. The table must hold Chains already. The zero Failsafe removes them all.
func (f Failsafe) Arm(table string) error {
	wanted := f.policies()
	loaded, err := loadedPolicies(table)
	if errors.Is(err, unix.EPROTONOSUPPORT) {
		warnOfNoXFRM()
		return nil
	}
	for _, p := range wanted {
		if err == nil && !slices.Contains(loaded, p) {
			err = netlink.XfrmPolicyUpdate(p.forKernel(table))
		}
	}
	for _, p := range loaded {
		if err == nil && !slices.Contains(wanted, p) {
			if err = netlink.XfrmPolicyDel(p.forKernel(table)); errors.Is(err, unix.ENOENT) {
				err = nil // Another user of the table was quicker.
			}
		}
	}
	if err != nil {
		return fmt.Errorf("set the XFRM policies of the table %s: %w", table, err)
	}
	return nil
}

// Armed reports whether a table has policies, even if the table itself was flushed.
func Armed(table string) (bool, error) {
	loaded, err := loadedPolicies(table)
	if errors.Is(err, unix.EPROTONOSUPPORT) {
		return false, nil
	}
	return len(loaded) > 0, err
}

func loadedPolicies(table string) (own []xfrmPolicy, err error) {
	all, err := rtnl.Dump(func() ([]netlink.XfrmPolicy, error) { return netlink.XfrmPolicyList(netlink.FAMILY_V4) })
	for _, p := range all {
		if p.Priority|1 != blockPriority(table) {
			continue
		}
		found := xfrmPolicy{Selector: Selector{rtnl.Prefix(p.Src), rtnl.Prefix(p.Dst), uint8(p.Proto), uint16(p.DstPort)}, direction: p.Dir}
		if p.Mark != nil {
			found.block = Bit(p.Mark.Mask)
		}
		own = append(own, found)
	}
	return own, err
}
