// Package accepts lets wetdock's traffic through other firewalls. An accept in wetdock's own table
// cannot undo another table's drop, so it puts narrow, tagged rules where those firewalls expect them.
package accepts

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
)

// Chain is the way that a packet takes through the host.
type Chain string

// The chains, named as nftables names their hooks.
const (
	Input   Chain = "input"
	Forward Chain = "forward"
)

// Rule describes packets to accept. A zero field matches every packet.
type Rule struct {
	Chain       Chain
	In, Out     string // a link's name, or the start of one followed by "*"
	Protocol    string // "tcp" or "udp"
	Port        uint16 // the destination; needs Protocol
	Established bool   // only packets of, or related to, a known connection
}

var (
	linkPattern  = regexp.MustCompile(`^([a-zA-Z0-9][\w.-]{0,14}|[a-zA-Z0-9][\w.-]{0,13}\*)?$`)
	ownerPattern = regexp.MustCompile(`^[\w-]{1,64}$`)
)

func (r Rule) check() error {
	problem := ""
	switch {
	case r.Chain != Input && r.Chain != Forward:
		problem = "its chain must be input or forward"
	case !linkPattern.MatchString(r.In) || !linkPattern.MatchString(r.Out):
		problem = `a link's name has up to 15 letters, digits, dots, dashes and underscores, and may end in "*"`
	case r.Chain == Input && r.Out != "":
		problem = "input leaves by no link"
	case r.Protocol != "" && r.Protocol != "tcp" && r.Protocol != "udp":
		problem = "its protocol must be tcp or udp"
	case r.Port != 0 && r.Protocol == "":
		problem = "a port needs a protocol"
	case r.In == "" && r.Out == "" && r.Port == 0:
		problem = "it must name a link or a port"
	default:
		return nil
	}
	return fmt.Errorf("cannot accept %+v: %s", r, problem)
}

// overIPv6 tells whether IPv6 firewalls need the rule too. wetdock's own links carry only IPv4.
func (r Rule) overIPv6() bool { return r.In == "" && r.Out == "" }

// tag is the rule's comment in a firewall. It names the owner, and differs for each rule.
func (r Rule) tag(owner string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %d %t", r.Chain, r.In, r.Out, r.Protocol, r.Port, r.Established))
	return fmt.Sprintf("%s%.4x", tagPrefix(owner), sum)
}

func tagPrefix(owner string) string { return "wetdock:" + owner + ":" }

// plus writes a link pattern as iptables and firewalld do.
func plus(pattern string) string { return strings.Replace(pattern, "*", "+", 1) }
