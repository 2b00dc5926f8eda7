package nft

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Table is the desired content of a table in the inet family. Its chains and the declarations of its sets are called its
// frame. The rest, which may be large, is changed incrementally.
type Table struct {
	Name   string
	Chains []Chain
	Sets   []Set
	// Branches are the chains that elements of the sets lead to, by name. See Branch.
	Branches map[string][]string

	failsafe *Failsafe
}

// Protect gives the table a Failsafe.
func (t *Table) Protect(f Failsafe) {
	t.failsafe = &f
	t.Chains = append(t.Chains, f.Chains()...)
}

// Delete removes a table, such as "inet wetdock", and its Failsafe, if they exist.
func Delete(ctx context.Context, table string) error {
	if err := (Failsafe{}).Arm(strings.TrimPrefix(table, "inet ")); err != nil {
		return err
	}
	return Run(ctx, fmt.Sprintf("table %[1]s\ndelete table %[1]s\n", table))
}

// Chain is a list of rules in nft syntax.
type Chain struct {
	Name  string
	Hook  string // such as "filter hook forward priority filter"; empty if only jumps lead here
	Rules []string
}

// Set is a named set or map.
type Set struct {
	Name string
	// Declaration is, for example, "type ipv4_addr : verdict; counter".
	Declaration string
	// Elements holds each key's value, which is empty in a set. It is nil for a set that packets fill.
	Elements map[string]string
}

// Branch adds a chain that is named after the digest of its rules, and returns the name. Equal chains are therefore
// shared, and a chain never changes.
func (t *Table) Branch(prefix string, rules ...string) string {
	name := prefix + "_" + digest(strings.Join(rules, "\n"))
	if t.Branches == nil {
		t.Branches = map[string][]string{}
	}
	t.Branches[name] = rules
	return name
}

func digest(text string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(text))) }

// Ensure makes the kernel's table match t exactly, in one transaction, and starts no process if it already does. Every
// rule and element carries a comment that identifies it, so the check needs no state from earlier calls.
func (t Table) Ensure(ctx context.Context) error {
	_, err := new(Syncer).Ensure(ctx, t)
	return err
}

// content describes a table as far as its comments identify it.
type content struct {
	frame    string                       // the digest of the frame, if the frame is intact
	branches map[string]int               // how many rules each has
	elements map[string]map[string]string // by set and key
}

func (t Table) content() content {
	c := content{frame: digest(t.renderFrame("")), branches: map[string]int{}, elements: map[string]map[string]string{}}
	for name, rules := range t.Branches {
		c.branches[name] = len(rules)
	}
	for _, s := range t.Sets {
		if s.Elements != nil {
			c.elements[s.Name] = s.Elements
		}
	}
	return c
}

func (c content) equal(other content) bool {
	return c.frame == other.frame && maps.Equal(c.branches, other.branches) && maps.EqualFunc(c.elements, other.elements, maps.Equal)
}

// read returns the content that the kernel holds. The frame is empty if someone has modified the table in a way that an
// incremental update cannot undo.
func (t Table) read() (content, error) {
	rules, err := Rules(t.Name)
	if err != nil {
		return content{}, err
	}
	c := content{frame: digest(t.renderFrame("")), branches: map[string]int{}, elements: map[string]map[string]string{}}
	missing := 0
	for _, chain := range t.Chains {
		missing += len(chain.Rules)
	}
	for _, rule := range rules {
		switch rule.Comment {
		case c.frame:
			missing--
		case rule.Chain:
			c.branches[rule.Chain]++
		default:
			return content{}, nil
		}
	}
	if missing != 0 {
		return content{}, nil
	}
	for _, s := range t.Sets {
		if s.Elements == nil {
			continue
		}
		elements, err := Elements(t.Name, s.Name)
		if err != nil {
			return content{}, err
		}
		c.elements[s.Name] = make(map[string]string, len(elements))
		for _, e := range elements {
			if e.Comment == "" {
				return content{}, nil
			}
			key, value, _ := strings.Cut(e.Comment, " : ")
			c.elements[s.Name][key] = value
		}
	}
	return c, nil
}

func (t Table) renderFrame(suffix string) string {
	var b strings.Builder
	for _, s := range t.Sets {
		kind := "set"
		if strings.Contains(s.Declaration, " : ") {
			kind = "map"
		}
		fmt.Fprintf(&b, "%s %s { %s; }\n", kind, s.Name, s.Declaration)
	}
	for _, c := range t.Chains {
		fmt.Fprintf(&b, "chain %s {\n", c.Name)
		if c.Hook != "" {
			fmt.Fprintf(&b, "\ttype %s; policy accept;\n", c.Hook)
		}
		for _, rule := range c.Rules {
			fmt.Fprintf(&b, "\t%s%s\n", rule, suffix)
		}
		b.WriteString("}\n")
	}
	return b.String()
}

// changes returns the script that turns have into want, which is t's content.
func (t Table) changes(have, want content) string {
	var b strings.Builder
	table := "inet " + t.Name
	if have.frame != want.frame {
		fmt.Fprintf(&b, "table %[1]s\ndelete table %[1]s\ntable %[1]s {\n%[2]s}\n",
			table, t.renderFrame(fmt.Sprintf(" comment %q", want.frame)))
		have = content{}
	}
	for _, name := range slices.Sorted(maps.Keys(t.Branches)) {
		if have.branches[name] != want.branches[name] {
			fmt.Fprintf(&b, "add chain %[1]s %[2]s\nflush chain %[1]s %[2]s\n", table, name)
			for _, rule := range t.Branches[name] {
				fmt.Fprintf(&b, "add rule %s %s %s comment %q\n", table, name, rule, name)
			}
		}
	}
	for _, s := range t.Sets {
		stale, fresh := differingKeys(have.elements[s.Name], s.Elements), differingKeys(s.Elements, have.elements[s.Name])
		if len(stale) > 0 {
			fmt.Fprintf(&b, "delete element %s %s { %s }\n", table, s.Name, strings.Join(stale, ", "))
		}
		for i, key := range fresh {
			value := s.Elements[key]
			if value != "" {
				value = " : " + value
			}
			fresh[i] = fmt.Sprintf("%s comment %q%s", key, key+value, value)
		}
		if len(fresh) > 0 {
			fmt.Fprintf(&b, "add element %s %s { %s }\n", table, s.Name, strings.Join(fresh, ", "))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(have.branches)) {
		if _, wanted := t.Branches[name]; !wanted {
			fmt.Fprintf(&b, "flush chain %[1]s %[2]s\ndelete chain %[1]s %[2]s\n", table, name)
		}
	}
	return b.String()
}

// differingKeys lists the keys of a that b lacks, or has with another value.
func differingKeys(a, b map[string]string) (keys []string) {
	for key, value := range a {
		if other, ok := b[key]; !ok || other != value {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys
}
