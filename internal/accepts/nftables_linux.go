package accepts

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go4.org/netipx"
)

// object is a piece of nft's JSON language, in which a foreign table's name cannot be taken for a command.
type object = map[string]any

// nftListing is what nft prints for one table or set.
type nftListing struct {
	Items []struct {
		Chain *struct{ Name, Type, Hook, Policy string }
		Rule  *nftRule
		Set   *nftSet
	} `json:"nftables"`
}

type nftSet struct{ Type, Elem any }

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

func (t nftTable) listSet(ctx context.Context, name string) (nftSet, error) {
	listing, err := t.list(ctx, object{"set": object{"family": t.family, "table": t.name, "name": name}})
	for _, item := range listing.Items {
		if item.Set != nil {
			return *item.Set, err
		}
	}
	return nftSet{}, err
}

// setName is empty unless the value refers to a named set.
func setName(value any) string {
	text, _ := value.(string)
	if name, isSet := strings.CutPrefix(text, "@"); isSet {
		return name
	}
	return ""
}

func (t nftTable) parseRule(ctx context.Context, r *nftRule) (e entry, err error) {
	e = entry{chain: r.Chain, id: r.Handle.String(), comment: r.Comment}
	for _, statement := range r.Expr {
		for kind, body := range statement {
			var s struct {
				Target, Op  string
				Left, Key   json.RawMessage
				Right, Data any
			}
			_ = json.Unmarshal(body, &s) // Each kind of statement has only some of these.
			switch kind {
			case "counter", "log":
			case "accept", "drop", "reject", "return", "jump", "goto":
				e.verdict = map[string]verdict{"accept": accept, "drop": drop, "reject": drop, "return": leave, "jump": jump, "goto": goTo}[kind]
				e.target = s.Target
			case "match":
				err = t.parseMatch(ctx, &e, s.Op, s.Left, s.Right)
			case "vmap", "xt":
				e.verdict, e.selects, e.opaque = unknown, true, true
				if strings.Contains(string(s.Key), `"dport"`) {
					e.ports = portsIn(s.Data)
				}
			default:
				e.selects, e.bans, e.opaque = true, true, true
			}
			if err != nil {
				return e, err
			}
		}
	}
	return e, nil
}

func (t nftTable) parseMatch(ctx context.Context, e *entry, op string, left json.RawMessage, right any) error {
	var field struct {
		Payload  struct{ Protocol, Field string }
		Meta, Ct struct{ Key string }
	}
	_ = json.Unmarshal(left, &field) // What cannot be read is some other condition.
	bySender, byLink := field.Payload.Field == "saddr" && field.Payload.Protocol != "ip6", strings.HasPrefix(field.Meta.Key, "iif")
	switch {
	case bySender && (op == "==" || op == "!="):
		e.matchSources(addressesIn(right), setName(right), op == "!=")
	case op == "!=":
		e.excepts, e.opaque, e.unknownSenders = true, true, e.unknownSenders || byLink
	case strings.Contains(string(left), `"dport"`): // alone, or in a concatenation
		if name := setName(right); name != "" {
			set, err := t.listSet(ctx, name)
			if err != nil {
				return err
			}
			right = set.Elem
		}
		e.ports = portsIn(right)
		if p := field.Payload.Protocol; p != "" && p != "th" {
			e.protocols = []string{p}
		}
		e.bans = e.bans || field.Payload.Field == ""
		e.opaque = e.opaque || field.Payload.Field == "" || len(e.ports) == 0 || op != "=="
		e.selects = e.selects || e.bans || e.opaque
	case field.Meta.Key == "l4proto", field.Payload.Field == "protocol":
		e.protocols = wordsIn(right)
		e.opaque = e.opaque || len(e.protocols) == 0
		e.selects = e.selects || e.opaque
	case field.Ct.Key == "state" && slices.Contains(wordsIn(right), "new"):
	case field.Payload.Field == "daddr":
		e.destinations = addressesIn(right)
		e.selects, e.opaque = true, e.opaque || e.destinations == nil || op != "=="
	case byLink:
		if e.link, _ = right.(string); e.link == "" || strings.HasPrefix(e.link, "@") {
			e.link, e.unknownSenders = "", true
		}
		e.selects, e.opaque = true, e.opaque || e.link == "" || field.Meta.Key != "iif" && field.Meta.Key != "iifname"
	default:
		e.selects, e.bans, e.opaque = true, true, true
		e.unknownSenders = e.unknownSenders || bySender
	}
	return nil
}

// addressesIn collects the IPv4 addresses, networks and ranges in a value.
func addressesIn(value any) (all []netipx.IPRange) {
	switch v := value.(type) {
	case string:
		return parseAddresses(v)
	case []any:
		for _, item := range v {
			all = append(all, addressesIn(item)...)
		}
	case object:
		if prefix, ok := v["prefix"].(object); ok {
			return parseAddresses(fmt.Sprintf("%v/%v", prefix["addr"], prefix["len"]))
		}
		if ends := addressesIn(v["range"]); len(ends) == 2 {
			return []netipx.IPRange{netipx.IPRangeFrom(ends[0].From(), ends[1].To())}
		}
		return addressesIn([]any{v["set"], v["elem"], v["val"]})
	}
	return all
}

// portsIn collects the numbers and ranges in a value, however deep in sets and concatenations.
func portsIn(value any) (ports []portRange) {
	switch v := value.(type) {
	case float64:
		return []portRange{{uint16(v), uint16(v)}}
	case []any:
		for _, item := range v {
			ports = append(ports, portsIn(item)...)
		}
	case object:
		if ends := portsIn(v["range"]); len(ends) == 2 {
			return []portRange{{ends[0].first, ends[1].last}}
		}
		return portsIn([]any{v["set"], v["concat"], v["elem"], v["val"]})
	}
	return ports
}

func wordsIn(value any) (words []string) {
	switch v := value.(type) {
	case string:
		return []string{v}
	case []any:
		for _, item := range v {
			words = append(words, wordsIn(item)...)
		}
	case object:
		return wordsIn(v["set"])
	}
	return words
}

func (t nftTable) write(ctx context.Context, stale []entry, fresh []insertion) error {
	var commands []object
	command := func(verb, chain, handle string, rule object) {
		rule["family"], rule["table"], rule["chain"] = t.family, t.name, chain
		if handle != "" {
			rule["handle"] = json.Number(handle)
		}
		commands = append(commands, object{verb: object{"rule": rule}})
	}
	for _, e := range stale {
		command("delete", e.chain, e.id, object{})
	}
	for _, in := range fresh {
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
		match("==", object{"payload": object{"protocol": "ip", "field": "saddr"}}, object{"prefix": object{"addr": r.Source.Addr(), "len": r.Source.Bits()}})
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
