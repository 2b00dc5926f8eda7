package nft

import (
	"fmt"
	"strconv"
	"strings"
)

// Refuse is a chain that rejects packets, so that no client hangs. A TCP reset is not subject to the kernel's rate limit
// for ICMP errors.
var Refuse = Chain{Name: "refuse", Rules: []string{
	"meta l4proto tcp reject with tcp reset",
	"reject with icmpx type admin-prohibited",
}}

// Links formats a set of links by index. A foreign link's name may contain anything, so names stay out of rules.
func Links(indexes []int) string {
	texts := make([]string, len(indexes))
	for i, index := range indexes {
		texts[i] = strconv.Itoa(index)
	}
	return "{ " + strings.Join(texts, ", ") + " }"
}

// Ports formats a range of ports, or a single port, since nft rejects a range of one.
func Ports(first, last uint16) string {
	if first >= last {
		return fmt.Sprint(first)
	}
	return fmt.Sprintf("%d-%d", first, last)
}

// Clamp is a rule that clamps the TCP maximum segment size to the route's MTU.
const Clamp = "tcp flags & (syn | rst) == syn tcp option maxseg size set rt mtu"

// AnonymousSet formats members, which must contain no spaces, as a set within a rule.
func AnonymousSet[T any](members []T) string {
	return "{ " + strings.ReplaceAll(strings.Trim(fmt.Sprint(members), "[]"), " ", ", ") + " }"
}

// MarkMask covers the bits of a packet's or connection's mark that wetdock uses on a machine that is not its own.
const MarkMask = 0xff

// Mark is a value of those bits.
type Mark uint32

// The marks, chosen to differ from WireGuard's usual one.
const (
	// ToVirtual is on a packet that the edge has admitted to a virtual service.
	ToVirtual Mark = 0x76
	// FromRouter is on a load balancer's connection at a joined machine.
	FromRouter Mark = 0x77
)

// On returns an expression that matches the mark in key, which is "meta mark" or "ct mark".
func (m Mark) On(key string) string { return fmt.Sprintf("%s & %#x == %#x", key, MarkMask, uint32(m)) }

// Set returns a statement that writes the mark to key, and keeps the other bits.
func (m Mark) Set(key string) string {
	return fmt.Sprintf("%[1]s set %[1]s & %#[2]x | %#[3]x", key, ^uint32(MarkMask), uint32(m))
}
