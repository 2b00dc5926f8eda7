package hostfirewall

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
)

// object is a piece of nft's JSON language, in which a foreign table's name cannot be mistaken for a command.
type object = map[string]any

// nftListing is what nft prints for one table or set.
type nftListing struct {
	Items []struct {
		Chain    *struct{ Name, Type, Hook, Policy string }
		Rule     *nftRule
		Set, Map *nftSet
	} `json:"nftables"`
}

type nftSet struct{ Elem any }

type nftRule struct {
	Chain, Comment string
	Handle         json.Number
	Expr           []map[string]json.RawMessage
}

// nftTable is a table of a plain nftables firewall.
type nftTable struct{ family, name string }

func (t nftTable) read(ctx context.Context) (*firewall, error) {
	listing, err := t.list(ctx, object{"table": object{"family": t.family, "name": t.name}}, "--terse") // A set of bans may be huge.
	if err != nil {
		return nil, err
	}
	f := newFirewall(t.family == "ip6")
	f.write, f.readSet = t.write, t.readSet
	for _, item := range listing.Items {
		if c := item.Chain; c != nil && c.Type == "filter" && (Chain(c.Hook) == Input || Chain(c.Hook) == Forward) {
			f.bases = append(f.bases, baseChain{c.Name, Chain(c.Hook), c.Policy == "drop"})
		}
		if item.Rule != nil {
			e, err := t.parseRule(ctx, item.Rule)
			if err != nil {
				return nil, err
			}
			f.add(e)
		}
	}
	return f, nil
}

func (t nftTable) list(ctx context.Context, what object, flags ...string) (listing nftListing, err error) {
	out, err := runNFT(ctx, []object{{"list": what}}, flags...)
	if err == nil {
		err = json.Unmarshal([]byte(out), &listing)
	}
	if err != nil {
		return listing, fmt.Errorf("read the table %s %s: %w", t.family, t.name, err)
	}
	return listing, nil
}

// elements lists the elements of a named set or map, depending on kind.
func (t nftTable) elements(ctx context.Context, kind, name string) (any, error) {
	listing, err := t.list(ctx, object{kind: object{"family": t.family, "table": t.name, "name": name}})
	for _, item := range listing.Items {
		if set := cmp.Or(item.Set, item.Map); set != nil {
			return set.Elem, err
		}
	}
	return nil, err
}

// readSet is the setReader of nftables.
func (t nftTable) readSet(ctx context.Context, c condition) (members []condition, known bool) {
	kind, rows := "set", rowsIn
	if c.isMap {
		kind, rows = "map", mapRowsIn
	}
	elements, err := t.elements(ctx, kind, c.set)
	return []condition{{fields: c.fields, rows: rows(elements)}}, err == nil
}

func (t nftTable) write(ctx context.Context, stale []entry, added []insertion) error {
	var commands []object
	command := func(verb, chain, handle string, rule object) {
		rule["family"] = t.family
		rule["table"] = t.name
		rule["chain"] = chain
		if handle != "" {
			rule["handle"] = json.Number(handle)
		}
		commands = append(commands, object{verb: object{"rule": rule}})
	}
	for _, e := range stale {
		command("delete", e.chain, e.id, object{})
	}
	for _, in := range added {
		verb := "insert"
		if in.before == "" {
			verb = "add"
		}
		command(verb, in.chain, in.before, object{"comment": in.tag, "expr": in.expressions()})
	}
	if _, err := runNFT(ctx, commands); err != nil {
		return fmt.Errorf("change the table %s %s: %w", t.family, t.name, err)
	}
	return nil
}

func (r Rule) expressions() []object {
	var list []object
	match := func(op string, left object, right any) {
		list = append(list, object{"match": object{"op": op, "left": left, "right": right}})
	}
	if r.Source.IsValid() {
		match("==", object{"payload": object{"protocol": "ip", "field": "saddr"}}, object{
			"prefix": object{"addr": r.Source.Addr(), "len": r.Source.Bits()},
		})
	}
	if r.In != "" {
		match("==", object{"meta": object{"key": "iifname"}}, r.In)
	}
	if r.Out != "" {
		match("==", object{"meta": object{"key": "oifname"}}, r.Out)
	}
	if r.Port != 0 && !r.Translated {
		match("==", object{"payload": object{"protocol": r.Protocol, "field": "dport"}}, r.Port)
	} else if r.Protocol != "" {
		match("==", object{"meta": object{"key": "l4proto"}}, r.Protocol)
	}
	if r.Translated {
		match("in", object{"ct": object{"key": "status"}}, "dnat")
	}
	if r.Translated && r.Port != 0 {
		match("==", object{"ct": object{"key": "proto-dst", "dir": "original"}}, r.Port)
	}
	if r.Established {
		match("in", object{"ct": object{"key": "state"}}, []string{"established", "related"})
	}
	return append(list, object{"accept": nil})
}

func runNFT(ctx context.Context, commands []object, flags ...string) (string, error) {
	input, err := json.Marshal(object{"nftables": commands})
	if err != nil {
		return "", err
	}
	return run(ctx, string(input), "nft", append(flags, "--json", "--file", "-")...)
}
