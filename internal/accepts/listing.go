package accepts

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// dockerUser is the chain that Docker keeps first in FORWARD, for rules of others.
const dockerUser = "DOCKER-USER"

// listing is a filter table, as iptables --list-rules prints it.
type listing struct {
	policies map[string]string
	rules    []listedRule
}

type listedRule struct {
	chain   string
	spec    string            // all that follows the chain's name
	options map[string]string // each option's first value, leaving out those that are negated
}

var word = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\S+`)

func parseListing(text string) listing {
	l := listing{policies: map[string]string{}}
	for line := range strings.Lines(text) {
		parts := strings.SplitN(strings.TrimSpace(line), " ", 3)
		switch {
		case len(parts) < 3:
		case parts[0] == "-P":
			l.policies[parts[1]] = parts[2]
		case parts[0] == "-A":
			r := listedRule{chain: parts[1], spec: parts[2], options: map[string]string{}}
			words := word.FindAllString(r.spec, -1)
			for i := 0; i+1 < len(words); i++ {
				if strings.HasPrefix(words[i], "-") && (i == 0 || words[i-1] != "!") {
					r.options[words[i]] = strings.Trim(words[i+1], `"`)
				}
			}
			l.rules = append(l.rules, r)
		}
	}
	return l
}

// changes are the lines for iptables-restore that leave just the needed ones of rules under the owner's tag.
func (l listing) changes(owner string, rules []Rule) []string {
	type place struct{ chain, tag string }
	missing := map[place]bool{}
	for _, r := range rules {
		missing[place{l.chainFor(r), r.tag(owner)}] = l.policies[builtin(r.Chain)] == "DROP" || l.drops(builtin(r.Chain), r, map[string]bool{})
	}
	var lines []string
	for _, have := range l.rules {
		switch p := (place{have.chain, have.options["--comment"]}); {
		case missing[p]:
			missing[p] = false
		case strings.HasPrefix(p.tag, tagPrefix(owner)):
			lines = append(lines, fmt.Sprintf("-D %s %s", have.chain, have.spec))
		}
	}
	for _, r := range slices.Backward(rules) {
		if p := (place{l.chainFor(r), r.tag(owner)}); missing[p] {
			lines = append(lines, fmt.Sprintf("-I %s %s", p.chain, r.spec(p.tag)))
		}
	}
	return lines
}

func (l listing) chainFor(r Rule) string {
	chain := builtin(r.Chain)
	if r.Chain == Forward && slices.ContainsFunc(l.rules, func(have listedRule) bool { return have.chain == chain && have.spec == "-j "+dockerUser }) {
		return dockerUser
	}
	return chain
}

// drops tells whether chain, or one that it leads to, has a rule that may stop r's packets.
func (l listing) drops(chain string, r Rule, seen map[string]bool) bool {
	if seen[chain] {
		return false
	}
	seen[chain] = true
	return slices.ContainsFunc(l.rules, func(have listedRule) bool {
		if have.chain != chain || !have.concerns(r) {
			return false
		}
		target := have.options["-j"] + have.options["-g"]
		return target == "DROP" || target == "REJECT" || l.drops(target, r, seen)
	})
}

// concerns is false for a rule about other packets, and for one that singles out addresses or marks:
// a ban on a few senders is no reason to open anything.
func (have listedRule) concerns(r Rule) bool {
	for option, value := range have.options {
		other := false
		switch option {
		case "-s", "-d", "--match-set", "--mark":
			other = true
		case "--ctstate", "--state":
			other = value == "INVALID"
		case "-i":
			other = !linksOverlap(value, plus(r.In))
		case "-o":
			other = !linksOverlap(value, plus(r.Out))
		case "-p":
			other = r.Protocol != "" && value != r.Protocol
		case "--dport", "--dports":
			other = !portsHold(value, r.Port)
		}
		if other {
			return false
		}
	}
	return true
}

func linksOverlap(a, b string) bool {
	startA, wildA := strings.CutSuffix(a, "+")
	startB, wildB := strings.CutSuffix(b, "+")
	return b == "" || a == b || wildA && strings.HasPrefix(startB, startA) || wildB && strings.HasPrefix(startA, startB)
}

// portsHold reads a list such as "22,8000:9000".
func portsHold(list string, port uint16) bool {
	for item := range strings.SplitSeq(list, ",") {
		first, last, isRange := strings.Cut(item, ":")
		if !isRange {
			last = first
		}
		from, _ := strconv.Atoi(first)
		to, _ := strconv.Atoi(last)
		if port != 0 && from <= int(port) && int(port) <= to {
			return true
		}
	}
	return false
}

func builtin(c Chain) string { return strings.ToUpper(string(c)) }

func (r Rule) spec(tag string) string {
	var b strings.Builder
	if r.In != "" {
		fmt.Fprintf(&b, "-i %s ", plus(r.In))
	}
	if r.Out != "" {
		fmt.Fprintf(&b, "-o %s ", plus(r.Out))
	}
	if r.Protocol != "" {
		fmt.Fprintf(&b, "-p %s ", r.Protocol)
	}
	if r.Port != 0 {
		fmt.Fprintf(&b, "--dport %d ", r.Port)
	}
	if r.Established {
		b.WriteString("-m conntrack --ctstate RELATED,ESTABLISHED ")
	}
	fmt.Fprintf(&b, "-m comment --comment %q -j ACCEPT", tag)
	return b.String()
}
