package accepts

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/wetdock/wetdock/internal/nft"
)

// object is a piece of nft's JSON language, in which a foreign table's name cannot be taken for a command.
type object = map[string]any

// tableListing is what nft prints for one table.
type tableListing struct {
	Items []struct {
		Chain *struct{ Name, Policy string }
		Rule  *nftRule
	} `json:"nftables"`
}

type nftRule struct {
	Chain, Comment string
	Handle         uint64
	Expr           []map[string]json.RawMessage
}

// convergeChain keeps the accepts in one base chain of a plain nftables firewall.
func (k *Keeper) convergeChain(ctx context.Context, c nft.LoadedChain) error {
	out, err := runNFT(ctx, object{"list": object{"table": object{"family": c.Family, "name": c.Table}}})
	if err != nil {
		return err
	}
	var table tableListing
	if err := json.Unmarshal([]byte(out), &table); err != nil {
		return fmt.Errorf("read the table %s %s: %w", c.Family, c.Table, err)
	}
	changes := table.changes(c, k.owner, k.wanted(c.Family == "ip6"))
	if len(changes) == 0 {
		return nil
	}
	if err := k.recordIntent(); err != nil {
		return err
	}
	if _, err := runNFT(ctx, changes...); err != nil {
		return fmt.Errorf("change the chain %s of the table %s %s: %w", c.Name, c.Family, c.Table, err)
	}
	return nil
}

func (t tableListing) changes(c nft.LoadedChain, owner string, rules []Rule) []object {
	missing := map[string]bool{}
	drops := t.dropsTheRest(c.Name, map[string]bool{})
	for _, r := range rules {
		missing[r.tag(owner)] = drops && string(r.Chain) == c.Hook
	}
	var commands []object
	command := func(verb string, rule object) {
		rule["family"], rule["table"], rule["chain"] = c.Family, c.Table, c.Name
		commands = append(commands, object{verb: object{"rule": rule}})
	}
	for _, item := range t.Items {
		switch have := item.Rule; {
		case have == nil || have.Chain != c.Name:
		case missing[have.Comment]:
			missing[have.Comment] = false
		case strings.HasPrefix(have.Comment, tagPrefix(owner)):
			command("delete", object{"handle": have.Handle})
		}
	}
	for _, r := range slices.Backward(rules) {
		if tag := r.tag(owner); missing[tag] {
			command("insert", object{"comment": tag, "expr": r.expressions()})
		}
	}
	return commands
}

// dropsTheRest tells whether a chain stops what it does not name: by its policy, or by a rule without conditions.
func (t tableListing) dropsTheRest(chain string, seen map[string]bool) bool {
	if seen[chain] {
		return false
	}
	seen[chain] = true
	for _, item := range t.Items {
		if item.Chain != nil && item.Chain.Name == chain && item.Chain.Policy == "drop" {
			return true
		}
		if item.Rule != nil && item.Rule.Chain == chain {
			if verdict, target := item.Rule.forAll(); verdict == "drop" || verdict == "reject" || target != "" && t.dropsTheRest(target, seen) {
				return true
			}
		}
	}
	return false
}

// forAll is the verdict of a rule that has no conditions, and the chain that it leads to, if any.
func (r nftRule) forAll() (verdict, target string) {
	for _, statement := range r.Expr {
		for kind, body := range statement {
			switch kind {
			case "counter", "log":
			case "drop", "reject":
				return kind, ""
			case "jump", "goto":
				var to struct{ Target string }
				_ = json.Unmarshal(body, &to) // What cannot be read leads nowhere.
				return kind, to.Target
			default:
				return "", ""
			}
		}
	}
	return "", ""
}

func (r Rule) expressions() []object {
	var list []object
	match := func(op string, left object, right any) {
		list = append(list, object{"match": object{"op": op, "left": left, "right": right}})
	}
	if r.In != "" {
		match("==", object{"meta": object{"key": "iifname"}}, r.In)
	}
	if r.Out != "" {
		match("==", object{"meta": object{"key": "oifname"}}, r.Out)
	}
	if r.Port != 0 {
		match("==", object{"payload": object{"protocol": r.Protocol, "field": "dport"}}, r.Port)
	} else if r.Protocol != "" {
		match("==", object{"meta": object{"key": "l4proto"}}, r.Protocol)
	}
	if r.Established {
		match("in", object{"ct": object{"key": "state"}}, []string{"established", "related"})
	}
	return append(list, object{"accept": nil})
}

func runNFT(ctx context.Context, commands ...object) (string, error) {
	input, err := json.Marshal(object{"nftables": commands})
	if err != nil {
		return "", err
	}
	return run(ctx, string(input), "nft", "--json", "--terse", "--file", "-")
}
