package hostfirewall

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var word = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)

var optionFields = map[string]field{
	"-s": source, "--src-range": source, "--mac-source": sourceMAC, "--sport": sourcePort, "--sports": sourcePort,
	"-d": destination, "--dst-range": destination, "--dport": destinationPort, "--dports": destinationPort,
	"-p": protocol, "-i": inLink,
}

// sourceModules are the iptables matches that decide who may connect, or when, from data that only the kernel has.
var sourceModules = []string{"geoip", "asn", "recent", "time", "mark", "connmark"}

// parseListing reads a filter table, as iptables --list-rules prints it: the chains first, and then the rules.
func parseListing(text string, ipv6 bool) *firewall {
	f := newFirewall(ipv6)
	for line := range strings.Lines(text) {
		command, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		chain, spec, _ := strings.Cut(rest, " ")
		switch hook := Chain(strings.ToLower(chain)); {
		case command == "-P" && (hook == Input || hook == Forward):
			f.bases = append(f.bases, baseChain{chain, hook, spec == "DROP"})
		case command == "-N":
			f.chains[chain] = nil
		case command == "-A":
			f.add(f.parseSpec(chain, spec))
		}
	}
	return f
}

func (f *firewall) parseSpec(chain, spec string) entry {
	e := entry{chain: chain, id: spec}
	words := append(word.FindAllString(spec, -1), "", "")
	module := ""
	for i := 0; i+2 < len(words); i++ {
		option, value := words[i], strings.Trim(words[i+1], `"`)
		negated, values := i > 0 && words[i-1] == "!", strings.Split(value, ",")
		switch {
		case !strings.HasPrefix(option, "-"):
		case option == "-m":
			module = value
			e.unknownSources = e.unknownSources || slices.Contains(sourceModules, module) && !slices.Contains(words, "--hitcount")
		case option == "--match-set":
			e.match(condition{set: value, directions: words[i+2], negated: negated})
		case option == "-p" && !negated:
			e.protocols = []string{value}
			e.conditions = append(e.conditions, oneOf(protocol, false, value))
		case optionFields[option] == destinationPort && !negated:
			e.ports = parsePorts(values)
			e.conditions = append(e.conditions, oneOf(destinationPort, false, values...))
		case optionFields[option] != "":
			e.match(oneOf(optionFields[option], negated, strings.Split(strings.Replace(value, "+", "*", 1), ",")...))
		case negated:
			e.excepts, e.opaque = true, true
		case option == "--comment":
			e.comment = value
			i++
		case option == "-j", option == "-g":
			e.verdict = map[string]verdict{"ACCEPT": accept, "DROP": drop, "REJECT": drop, "RETURN": returnVerdict}[value]
			if _, isChain := f.chains[value]; isChain {
				e.verdict, e.target = map[string]verdict{"-j": jump, "-g": goTo}[option], value
			}
			return e // The rest belongs to the target.
		// These hold for every new connection to the host.
		case (option == "--ctstate" || option == "--state") && slices.Contains(values, "NEW"):
		case option == "--tcp-flags" && value == "FIN,SYN,RST,ACK" && words[i+2] == "SYN":
		case option == "--dst-type" && value == "LOCAL":
		case module == "recent" && len(e.ports) > 0 && slices.Contains(words, "--hitcount"):
			e.opaque = true // This is ufw limit. It closes the port to frequent clients, and so counts as closing it.
		default:
			e.selects = true
			e.bans = true
			e.opaque = true
		}
	}
	return e
}

// restoreScript is the input for iptables-restore.
func restoreScript(stale []entry, added []insertion) string {
	var b strings.Builder
	b.WriteString("*filter\n")
	for _, e := range stale {
		fmt.Fprintf(&b, "-D %s %s\n", e.chain, e.id)
	}
	for _, in := range slices.Backward(added) { // Backward, so that no insertion moves the position of the next.
		fmt.Fprintf(&b, "-I %s %d %s\n", in.chain, in.index+1, in.spec(in.tag))
	}
	return b.String() + "COMMIT\n"
}

func builtin(c Chain) string { return strings.ToUpper(string(c)) }

func (r Rule) spec(tag string) string {
	var b strings.Builder
	if r.Source.IsValid() {
		fmt.Fprintf(&b, "-s %s ", r.Source)
	}
	if r.In != "" {
		fmt.Fprintf(&b, "-i %s ", withPlusWildcard(r.In))
	}
	if r.Out != "" {
		fmt.Fprintf(&b, "-o %s ", withPlusWildcard(r.Out))
	}
	if r.Protocol != "" {
		fmt.Fprintf(&b, "-p %s ", r.Protocol)
	}
	switch {
	case r.Translated && r.Port != 0:
		fmt.Fprintf(&b, "-m conntrack --ctstate DNAT --ctorigdstport %d ", r.Port)
	case r.Translated:
		b.WriteString("-m conntrack --ctstate DNAT ")
	case r.Port != 0:
		fmt.Fprintf(&b, "--dport %d ", r.Port)
	}
	if r.Established {
		b.WriteString("-m conntrack --ctstate RELATED,ESTABLISHED ")
	}
	fmt.Fprintf(&b, "-m comment --comment %q -j ACCEPT", tag)
	return b.String()
}
