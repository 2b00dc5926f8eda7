package hostfirewall

import (
	"fmt"
	"maps"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go4.org/netipx"

	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// field is a property of a packet, as the nft expression that reads it in the forward hook as it was before DNAT.
type field string

const (
	source          field = "ip saddr"
	sourceMAC       field = "ether saddr"
	sourcePort      field = "th sport"
	destination     field = "ct original ip daddr"
	destinationPort field = "ct original proto-dst"
	protocol        field = "meta l4proto"
	inLink          field = "iifname"
	inLinkType      field = "meta iiftype"
	inLinkGroup     field = "meta iifgroup"
	sourceType      field = "fib saddr type"
)

// condition holds for a packet whose fields have the values of one of the rows.
type condition struct {
	fields  []field
	rows    [][]string
	negated bool
	// set names a set that holds the rows. An ipset also decides the fields, with directions such as "src,dst".
	set, directions string
	isMap           bool
}

func oneOf(f field, negated bool, values ...string) condition {
	c := condition{fields: []field{f}, negated: negated}
	for _, value := range values {
		c.rows = append(c.rows, []string{value})
	}
	return c
}

func (c condition) reads(fields ...field) bool {
	return slices.ContainsFunc(fields, func(f field) bool { return slices.Contains(c.fields, f) })
}

// setKey differs for each use of a named set that needs a translation of its own.
func (c condition) setKey() string { return fmt.Sprint(c.set, " ", c.directions, c.fields) }

func (c condition) namesSources() bool { return c.reads(source, sourceMAC) }

// alternatives returns matches in nft's language, of which one holds for each row. Negation is left to the caller.
// It reports false if a value is not understood, and so not safe to write.
func (c condition) alternatives() (matches []string, ok bool) {
	// Rows that differ only in their first field share a match, since thousands of rules would be slow.
	firsts := map[string][]string{}
rows:
	for _, row := range c.rows {
		if len(row) != len(c.fields) {
			return nil, false
		}
		var rest strings.Builder
		for i, f := range c.fields {
			value, ok := f.normalize(row[i])
			switch {
			case !ok:
				return nil, false
			case value == "":
				continue rows
			case i > 0 || f == inLink: // A set of links cannot hold a name that ends in "*".
				rest.WriteString(string(f) + " == " + value + " ")
			}
		}
		firsts[rest.String()] = append(firsts[rest.String()], row[0])
	}
	for _, rest := range slices.Sorted(maps.Keys(firsts)) {
		if first := c.fields[0]; first != inLink {
			rest = string(first) + " == " + first.merge(firsts[rest]) + " " + rest
		}
		matches = append(matches, rest)
	}
	return matches, true
}

var (
	plainLink        = regexp.MustCompile(`^\w[\w.-]{0,13}[\w.*-]?$`)
	plainWord        = regexp.MustCompile(`^\w+$`)
	serviceProtocols = map[string]string{"tcp": "tcp", "6": "tcp", "udp": "udp", "17": "udp", "sctp": "sctp", "132": "sctp"}
)

// normalize formats a value as nft reads it. The text is empty for a value that no Service's packet has.
func (f field) normalize(value string) (text string, ok bool) {
	switch f {
	case source, destination:
		r, ok := parseAddresses(value)
		return ipam.FormatRange(r), ok
	case sourceMAC:
		mac, err := net.ParseMAC(value)
		return mac.String(), err == nil && len(mac) == 6
	case sourcePort, destinationPort:
		r, ok := parsePort(value)
		return nft.Ports(r.first, r.last), ok
	case protocol:
		return serviceProtocols[value], true
	case inLinkType, inLinkGroup, sourceType:
		return value, plainWord.MatchString(value)
	}
	return strconv.Quote(value), plainLink.MatchString(value)
}

// merge formats valid values as one, in an order that does not depend on the input order.
func (f field) merge(values []string) string {
	var texts []string
	if f == source || f == destination {
		for _, r := range addressRanges(values) {
			texts = append(texts, ipam.FormatRange(r))
		}
	} else {
		for _, value := range values {
			text, _ := f.normalize(value)
			texts = append(texts, text)
		}
		slices.Sort(texts)
	}
	if texts = slices.Compact(texts); len(texts) == 1 {
		return texts[0] // A set for each of thousands of bans would be slow to load.
	}
	return "{ " + strings.Join(texts, ", ") + " }"
}

// addressRanges merges addresses, networks and ranges.
func addressRanges(values []string) []netipx.IPRange {
	var b netipx.IPSetBuilder
	for _, value := range values {
		r, _ := parseAddresses(value)
		b.AddRange(r)
	}
	set, _ := b.IPSet() // It ignores an invalid range.
	return set.Ranges()
}

// parseAddresses reads an IPv4 address, network or range.
func parseAddresses(text string) (netipx.IPRange, bool) {
	if r, err := netipx.ParseIPRange(text); err == nil {
		return r, r.From().Is4()
	}
	p := parseSource(text)
	return netipx.RangeOfPrefix(p), p.IsValid()
}

// parseSource returns zero for anything but an IPv4 address or network.
func parseSource(text string) netip.Prefix {
	if !strings.Contains(text, "/") {
		text += "/32"
	}
	if p, err := netip.ParsePrefix(text); err == nil && p.Addr().Is4() {
		return p.Masked()
	}
	return netip.Prefix{}
}

// parsePort reads a port or a range, such as "8000:9000" or "8000-9000".
func parsePort(text string) (portRange, bool) {
	from, to, isRange := strings.Cut(strings.Replace(text, ":", "-", 1), "-")
	if !isRange {
		to = from
	}
	first, errFirst := strconv.ParseUint(from, 10, 16)
	last, errLast := strconv.ParseUint(to, 10, 16)
	return portRange{uint16(first), uint16(last)}, errFirst == nil && errLast == nil && first <= last
}

// parsePorts skips the values that are not ports.
func parsePorts(values []string) (ports []portRange) {
	for _, value := range values {
		if r, ok := parsePort(value); ok {
			ports = append(ports, r)
		}
	}
	return ports
}
