package hostfirewall

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var nftVerdicts = map[string]verdict{"accept": accept, "drop": drop, "reject": drop, "return": returnVerdict, "jump": jump, "goto": goTo}

// sourceOperand matches an operand that decides who may connect, or when.
var sourceOperand = regexp.MustCompile(`"protocol": "(ip|ether)", "field": "saddr"|"key": "(iif\w*|hour|day|time|mark|(ip )?saddr)"`)

func (t nftTable) parseRule(ctx context.Context, r *nftRule) (e entry, err error) {
	e = entry{chain: r.Chain, id: r.Handle.String(), comment: r.Comment}
	for _, statement := range r.Expr {
		for kind, body := range statement {
			var s struct {
				Target, Op  string
				Name        string // of a match or target of iptables
				Left, Key   json.RawMessage
				Right, Data any
			}
			_ = json.Unmarshal(body, &s) // Each kind of statement has only some of these.
			switch kind {
			case "counter", "log":
			case "accept", "drop", "reject", "return", "jump", "goto":
				e.verdict, e.target = nftVerdicts[kind], s.Target
			case "match":
				err = t.parseMatch(ctx, &e, s.Op, s.Left, s.Right)
			case "xt": // nft shows none of its options.
				e.verdict = unknown
				e.selects = true
				e.opaque = true
				e.unknownSources = e.unknownSources || s.Name == "set" || slices.Contains(sourceModules, s.Name)
				if s.Name != "" && s.Name != "REJECT" {
					e.verdict = noVerdict
				}
			case "vmap":
				e.verdict, e.selects = unknown, true
				if strings.Contains(string(s.Key), `"dport"`) {
					e.ports = parsePorts(slices.Concat(mapRowsIn(s.Data)...))
				}
				if key := parseOperand(s.Key); key.fields() == nil {
					e.opaque = true
					e.unknownSources = e.unknownSources || sourceOperand.Match(s.Key)
				} else {
					e.conditions = append(e.conditions, key.implied()...)
					e.verdictMap = &condition{fields: key.fields(), rows: mapRowsIn(s.Data), set: setName(s.Data), isMap: true}
				}
			default:
				e.selects = true
				e.bans = true
				e.opaque = true
			}
			if err != nil {
				return e, err
			}
		}
	}
	return e, nil
}

func (t nftTable) parseMatch(ctx context.Context, e *entry, op string, left json.RawMessage, right any) (err error) {
	o := parseOperand(left)
	c := condition{fields: o.fields(), rows: rowsIn(right), set: setName(right), negated: op == "!="}
	copyable := c.fields != nil && (op == "==" || c.negated)
	if copyable {
		e.conditions = append(e.conditions, o.implied()...)
	} else {
		e.unknownSources = e.unknownSources || sourceOperand.Match(left)
	}
	switch {
	case !c.negated && strings.Contains(string(left), `"dport"`): // alone, or in a concatenation
		if c.set != "" {
			right, err = t.elements(ctx, "set", c.set)
		}
		e.ports = parsePorts(slices.Concat(rowsIn(right)...))
		if p := o.Payload.Protocol; p != "" && p != "th" {
			e.protocols = []string{p}
		}
		e.bans = e.bans || o.Payload.Field == ""
		e.opaque = e.opaque || !copyable
		e.selects = e.selects || e.bans || e.opaque || len(e.ports) == 0
		if copyable {
			e.conditions = append(e.conditions, c)
		}
	case copyable && !c.negated && c.set == "" && slices.Equal(c.fields, []field{protocol}):
		e.protocols = slices.Concat(c.rows...)
		e.conditions = append(e.conditions, c)
	case copyable:
		e.match(c)
	case o.Ct.Key == "state" && !c.negated && slices.Contains(slices.Concat(c.rows...), "new"):
	default:
		byLink := strings.HasPrefix(o.Meta.Key, "iif")
		e.opaque = true
		e.excepts = e.excepts || c.negated
		e.selects = e.selects || !c.negated
		e.bans = e.bans || !c.negated && !byLink && o.Payload.Field != "daddr"
	}
	return err
}

// operand is what a match or a verdict map reads of a packet.
type operand struct {
	Payload  struct{ Protocol, Field string }
	Meta, Ct struct{ Key string }
	Fib      struct {
		Result string
		Flags  []string
	}
	Concat []operand
}

func parseOperand(text json.RawMessage) (o operand) {
	_ = json.Unmarshal(text, &o) // What cannot be read has no fields.
	return o
}

var operandFields = map[string]field{
	"ip saddr": source, "ether saddr": sourceMAC, "ip daddr": destination, "sport": sourcePort, "dport": destinationPort,
	"ip protocol": protocol, "l4proto": protocol, "iif": inLink, "iifname": inLink, "iiftype": inLinkType, "iifgroup": inLinkGroup,
}

func (o operand) parts() []operand {
	if o.Concat == nil {
		return []operand{o}
	}
	return o.Concat
}

// fields returns nil unless every field that the operand reads is known.
func (o operand) fields() (fields []field) {
	for _, part := range o.parts() {
		p := part.Payload
		f := cmp.Or(operandFields[p.Protocol+" "+p.Field], operandFields[p.Field], operandFields[part.Meta.Key])
		if part.Fib.Result == "type" && slices.Equal(part.Fib.Flags, []string{"saddr"}) {
			f = sourceType
		}
		if f == "" {
			return nil
		}
		fields = append(fields, f)
	}
	return fields
}

// implied returns the protocol that an operand such as "tcp dport" asks for.
func (o operand) implied() (conditions []condition) {
	for _, part := range o.parts() {
		if p := part.Payload; strings.HasSuffix(p.Field, "port") && p.Protocol != "th" {
			conditions = append(conditions, oneOf(protocol, false, p.Protocol))
		}
	}
	return conditions
}

// setName returns "" unless the value refers to a named set.
func setName(value any) string {
	text, _ := value.(string)
	if name, isSet := strings.CutPrefix(text, "@"); isSet {
		return name
	}
	return ""
}

// itemsIn lists the elements of a set, or else the value alone.
func itemsIn(value any) []any {
	switch v := value.(type) {
	case nil:
		return nil
	case []any:
		return v
	case object:
		if set, isSet := v["set"]; isSet {
			return itemsIn(set)
		}
	}
	return []any{value}
}

func rowsIn(value any) (rows [][]string) {
	for _, item := range itemsIn(value) {
		rows = append(rows, rowOf(item))
	}
	return rows
}

// mapRowsIn lists a verdict map, whose elements are pairs of a key and a verdict.
func mapRowsIn(value any) (rows [][]string) {
	for _, item := range itemsIn(value) {
		if pair, _ := item.([]any); len(pair) == 2 {
			statement, _ := pair[1].(object)
			for kind, body := range statement {
				jumpBody, _ := body.(object)
				target, _ := jumpBody["target"].(string)
				rows = append(rows, append(rowOf(pair[0]), kind+" "+target))
			}
		}
	}
	return rows
}

// rowOf writes each part of a concatenation as text.
func rowOf(value any) (row []string) {
	v, _ := value.(object)
	if prefix, ok := v["prefix"].(object); ok {
		return []string{fmt.Sprintf("%v/%v", prefix["addr"], prefix["len"])}
	}
	if ends, ok := v["range"].([]any); ok && len(ends) == 2 {
		return []string{fmt.Sprintf("%v-%v", ends[0], ends[1])}
	}
	if element, ok := v["elem"].(object); ok { // with a timeout or a counter
		return rowOf(element["val"])
	}
	parts, ok := v["concat"].([]any)
	if !ok {
		return []string{fmt.Sprint(value)}
	}
	for _, part := range parts {
		row = append(row, rowOf(part)...)
	}
	return row
}
