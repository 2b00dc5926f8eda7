package nft

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// xfrmPolicy is one of a Failsafe's policies.
type xfrmPolicy struct {
	policyKey
	portMask uint16 // set only for a desired policy
	index    int    // set only for a loaded policy
}

// policyKey identifies a policy among those of one table.
type policyKey struct {
	from, to  netip.Prefix
	protocol  uint8
	port      uint16
	direction netlink.Dir
	block     Bit // blocks packets that have none of these bits; zero means allow
}

func (p xfrmPolicy) same(other xfrmPolicy) bool { return p.policyKey == other.policyKey }

// blockPriority distinguishes a table's policies from all others. It is odd, and the table's exemptions have the number
// before it. Every real IPsec policy has a lower number, and so comes first.
func blockPriority(table string) int { return 1<<30 | int(crc32.ChecksumIEEE([]byte(table))>>2) | 1 }

// policies lists the exemptions first, so that a block is never loaded without them.
func (f Failsafe) policies() (all []xfrmPolicy) {
	add := func(selectors []Selector, direction netlink.Dir, block Bit) {
		for _, s := range selectors {
			everywhere := netip.PrefixFrom(netip.IPv4Unspecified(), 0)
			if s.To.Addr().Is6() {
				everywhere = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
			}
			for _, b := range portBlocks(s.Port, s.LastPort) {
				key := policyKey{cmp.Or(s.From, everywhere), cmp.Or(s.To, everywhere), s.Protocol, b.port, direction, block}
				all = append(all, xfrmPolicy{policyKey: key, portMask: b.mask})
			}
		}
	}
	add(f.Exempt, netlink.XFRM_DIR_IN, 0)
	add(f.Input, netlink.XFRM_DIR_IN, f.Bit|f.Shared)
	add(f.Forward, netlink.XFRM_DIR_FWD, f.Bit|f.Shared)
	return all
}

// portBlock holds the ports that equal port under the mask.
type portBlock struct{ port, mask uint16 }

// portBlocks splits a port range into blocks, since XFRM supports only masks. Port 0 means all ports.
func portBlocks(first, last uint16) (blocks []portBlock) {
	if first == 0 {
		return []portBlock{{}}
	}
	for port, end := int(first), int(max(first, last))+1; port < end; {
		size := port & -port
		for port+size > end {
			size /= 2
		}
		blocks = append(blocks, portBlock{uint16(port), ^uint16(size - 1)})
		port += size
	}
	return blocks
}

// load builds its own message, since netlink.XfrmPolicy has no mask for the port.
func (p xfrmPolicy) load(table string) error {
	info := &nl.XfrmUserpolicyInfo{
		Sel: nl.XfrmSelector{
			Family: uint16(nl.GetIPFamily(p.to.Addr().AsSlice())), PrefixlenS: uint8(p.from.Bits()), PrefixlenD: uint8(p.to.Bits()),
			Proto: p.protocol, Dport: nl.Swap16(p.port), DportMask: nl.Swap16(p.portMask),
		},
		Lft: nl.XfrmLifetimeCfg{
			SoftByteLimit: nl.XFRM_INF, HardByteLimit: nl.XFRM_INF, SoftPacketLimit: nl.XFRM_INF, HardPacketLimit: nl.XFRM_INF,
		},
		Dir: uint8(p.direction), Priority: uint32(blockPriority(table) - 1),
	}
	info.Sel.Saddr.FromIP(p.from.Addr().AsSlice())
	info.Sel.Daddr.FromIP(p.to.Addr().AsSlice())
	request := nl.NewNetlinkRequest(nl.XFRM_MSG_UPDPOLICY, unix.NLM_F_ACK)
	request.AddData(info)
	if p.block != 0 {
		info.Priority, info.Action = uint32(blockPriority(table)), uint8(netlink.XFRM_POLICY_BLOCK)
		request.AddData(nl.NewRtAttr(nl.XFRMA_MARK, (&nl.XfrmMark{Mask: uint32(p.block)}).Serialize()))
	}
	_, err := request.Execute(unix.NETLINK_XFRM, 0)
	if errors.Is(err, unix.EAFNOSUPPORT) {
		return nil // The kernel has no IPv6.
	}
	return err
}

func (p xfrmPolicy) unload() error {
	policy := &netlink.XfrmPolicy{Index: p.index, Dir: p.direction}
	if p.block != 0 {
		policy.Mark = &netlink.XfrmMark{Mask: uint32(p.block)}
	}
	err := netlink.XfrmPolicyDel(policy)
	if errors.Is(err, unix.ENOENT) {
		return nil // Another user of the table has already deleted it.
	}
	return err
}

var errNoXFRM = errors.New("the kernel lacks XFRM policies, so a flush of nftables would open this machine; " +
	"install the running kernel's modules (xfrm_user), or reboot if the kernel was upgraded")

// CanArm fails on a kernel where no Failsafe can work.
func CanArm() error {
	_, err := loadedPolicies("")
	return err
}

// Arm replaces the table's XFRM policies with those of f. The table must already hold f's Chains. The zero Failsafe
// removes all policies.
func (f Failsafe) Arm(table string) error {
	wanted := f.policies()
	loaded, err := loadedPolicies(table)
	if errors.Is(err, errNoXFRM) && len(wanted) == 0 {
		return nil
	}
	for _, p := range wanted {
		if err == nil && !slices.ContainsFunc(loaded, p.same) {
			err = p.load(table)
		}
	}
	for _, p := range loaded {
		if err == nil && !slices.ContainsFunc(wanted, p.same) {
			err = p.unload()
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
	if errors.Is(err, errNoXFRM) {
		return false, nil
	}
	return len(loaded) > 0, err
}

func loadedPolicies(table string) (own []xfrmPolicy, err error) {
	for _, family := range []int{netlink.FAMILY_V4, netlink.FAMILY_V6} {
		all, err := rtnetlink.Dump(func() ([]netlink.XfrmPolicy, error) { return netlink.XfrmPolicyList(family) })
		if errors.Is(err, unix.EPROTONOSUPPORT) {
			return nil, errNoXFRM
		} else if err != nil {
			return nil, err
		}
		for _, p := range all {
			if p.Priority|1 != blockPriority(table) {
				continue
			}
			key := policyKey{
				from: prefixOf(p.Src, family), to: prefixOf(p.Dst, family), protocol: uint8(p.Proto), port: uint16(p.DstPort), direction: p.Dir,
			}
			if p.Mark != nil {
				key.block = Bit(p.Mark.Mask)
			}
			own = append(own, xfrmPolicy{policyKey: key, index: p.Index})
		}
	}
	return own, nil
}

// prefixOf works around the netlink library, which mistakes an IPv6 network that ends in 12 zero bytes, such as fe80::/10, for IPv4.
func prefixOf(network *net.IPNet, family int) netip.Prefix {
	p := rtnetlink.Prefix(network)
	if family == netlink.FAMILY_V4 || p.Addr().Is6() {
		return p
	}
	var addr [16]byte
	copy(addr[:], p.Addr().AsSlice())
	return netip.PrefixFrom(netip.AddrFrom16(addr), p.Bits())
}
