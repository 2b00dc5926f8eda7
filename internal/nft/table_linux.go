package nft

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"

	"github.com/wetdock/wetdock/internal/ipam"
)

// Table is the wanted content of a table in the inet family.
type Table struct {
	Name   string
	Chains []Chain
}

// Chain is a list of rules in nft's language.
type Chain struct {
	Name  string
	Hook  string // such as "filter hook forward priority filter"; empty if only jumps lead here
	Rules []string
}

// Ensure loads the table unless the kernel holds just these rules.
// Each rule's comment is a digest of the whole table, so the check needs no memory of earlier calls.
func (t Table) Ensure(ctx context.Context) error {
	plain, count := t.render("")
	digest := fmt.Sprintf("%.6x", sha256.Sum256([]byte(plain)))
	loaded, err := Rules(t.Name)
	if err != nil {
		return err
	}
	intact := len(loaded) == count
	for _, rule := range loaded {
		intact = intact && rule.Comment == digest
	}
	if intact {
		return nil
	}
	body, _ := t.render(fmt.Sprintf(" comment %q", digest))
	return Replace(ctx, "inet "+t.Name, body)
}

func (t Table) render(suffix string) (body string, rules int) {
	var b strings.Builder
	for _, c := range t.Chains {
		fmt.Fprintf(&b, "chain %s {\n", c.Name)
		if c.Hook != "" {
			fmt.Fprintf(&b, "\ttype %s; policy accept;\n", c.Hook)
		}
		for _, rule := range c.Rules {
			fmt.Fprintf(&b, "\t%s%s\n", rule, suffix)
		}
		b.WriteString("}\n")
		rules += len(c.Rules)
	}
	return b.String(), rules
}

// Refuse is a chain that tells the sender at once, so that no client hangs.
// A reset is not subject to the kernel's limit on the rate of ICMP errors.
var Refuse = Chain{Name: "refuse", Rules: []string{
	"meta l4proto tcp reject with tcp reset",
	"reject with icmpx type admin-prohibited",
}}

// Links writes a set of links by index: a foreign link's name may hold anything, and so stays out of rules.
func Links(indexes []int) string {
	texts := make([]string, len(indexes))
	for i, index := range indexes {
		texts[i] = strconv.Itoa(index)
	}
	return "{ " + strings.Join(texts, ", ") + " }"
}

// Clamp is a rule that fits TCP's segment size to the route.
const Clamp = "tcp flags & (syn | rst) == syn tcp option maxseg size set rt mtu"

// Metadata is ipam.Metadata as a set.
var Metadata = "{ " + strings.ReplaceAll(strings.Trim(fmt.Sprint(ipam.Metadata), "[]"), " ", ", ") + " }"
