// Package hostfirewall lets wetdock's traffic through other firewalls. An accept in wetdock's own table
// cannot undo another table's drop, so it puts narrow, tagged rules into those firewalls: after the operator's
// explicit rules, and before the default that drops the rest.
package hostfirewall

import (
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"strings"
)

// Chain is the path that a packet takes through the host.
type Chain string

// The chains, named as nftables names their hooks.
const (
	Input   Chain = "input"
	Forward Chain = "forward"
)

// Rule describes packets to accept. A zero field matches every packet.
type Rule struct {
	Chain       Chain
	In, Out     string       // a link's name, or the start of one followed by "*"
	Protocol    string       // "tcp" or "udp"
	Port        uint16       // the destination; needs Protocol
	Established bool         // only packets of, or related to, a known connection
	Source      netip.Prefix // IPv4

	// Translated matches only connections after DNAT, and Port is then the one that the client asked for. To a client
	// that is a port of the host, so a Forward rule is added only if the firewalls' input chains leave the port open.
	Translated bool
	// Internal means that the port belongs to one of wetdock's own processes, and is reached by one of its own links. A
	// firewall rule that closes the port to everyone is meant for the network, and does not block this rule. One that
	// names the link or address does.
	Internal bool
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
		problem = "an input rule has no output link"
	case r.Protocol != "" && r.Protocol != "tcp" && r.Protocol != "udp":
		problem = "its protocol must be tcp or udp"
	case r.Port != 0 && r.Protocol == "":
		problem = "a port needs a protocol"
	case r.In == "" && r.Out == "" && r.Port == 0:
		problem = "it must name a link or a port"
	case r.Internal && (r.Chain != Input || r.In == "" || r.Port == 0):
		problem = "an internal rule is for input, and needs a link and a port"
	default:
		return nil
	}
	return fmt.Errorf("cannot accept %+v: %s", r, problem)
}

// overIPv6 reports whether IPv6 firewalls need the rule too. wetdock's own links carry only IPv4.
func (r Rule) overIPv6() bool { return r.opensPort() }

// opensPort reports whether the rule opens a port of the host on every link.
func (r Rule) opensPort() bool { return r.Chain == Input && r.In == "" && !r.Established }

// forwardsFromNetwork reports whether the rule lets new connections from any link and source through the host.
func (r Rule) forwardsFromNetwork() bool {
	return r.Chain == Forward && r.In == "" && !r.Established && !r.Source.IsValid()
}

// tag is the rule's comment in a firewall. It names the owner, and differs for each rule.
func (r Rule) tag(owner string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %s %d %t %s %t", r.Chain, r.In, r.Out,
		r.Protocol, r.Port, r.Established, r.Source, r.Translated))
	return fmt.Sprintf("%s%.4x", tagPrefix(owner), sum)
}

// anyOwner starts every tag.
const anyOwner = "wetdock:"

func tagPrefix(owner string) string { return anyOwner + owner + ":" }

// withPlusWildcard writes a link pattern as iptables and firewalld do.
func withPlusWildcard(pattern string) string { return strings.Replace(pattern, "*", "+", 1) }
