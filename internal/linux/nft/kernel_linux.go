package nft

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
)

// LoadedChain is a chain that the kernel holds, whoever created it.
type LoadedChain struct {
	Family, Table, Name string
	Hook                string // "input" or "forward" for a filter chain at one of these hooks, else empty
}

var (
	families = map[uint8]string{unix.NFPROTO_INET: "inet", unix.NFPROTO_IPV4: "ip", unix.NFPROTO_IPV6: "ip6"}
	hooks    = map[uint32]string{unix.NF_INET_LOCAL_IN: "input", unix.NF_INET_FORWARD: "forward"}
)

// Chains lists the chains of the ip, ip6 and inet families.
func Chains() ([]LoadedChain, error) {
	messages, err := query(unix.NFT_MSG_GETCHAIN, unix.NLM_F_DUMP, unix.NFPROTO_UNSPEC)
	if err != nil {
		return nil, err
	}
	var chains []LoadedChain
	for _, m := range messages {
		family, ok := families[m[0]]
		if !ok {
			continue
		}
		a := parse(m[nl.SizeofNfgenmsg:])
		c := LoadedChain{Family: family, Table: a.text(unix.NFTA_CHAIN_TABLE), Name: a.text(unix.NFTA_CHAIN_NAME)}
		if a.text(unix.NFTA_CHAIN_TYPE) == "filter" {
			c.Hook = hooks[parse(a[unix.NFTA_CHAIN_HOOK]).uint32(unix.NFTA_HOOK_HOOKNUM)]
		}
		chains = append(chains, c)
	}
	return chains, nil
}

// Generation is a number that changes whenever anyone changes any table.
func Generation() (uint32, error) {
	messages, err := query(unix.NFT_MSG_GETGEN, 0, unix.NFPROTO_UNSPEC)
	if err != nil {
		return 0, err
	}
	if len(messages) == 0 {
		return 0, errors.New("read nftables: the kernel gave no answer")
	}
	return parse(messages[0][nl.SizeofNfgenmsg:]).uint32(unix.NFTA_GEN_ID), nil
}

// Fingerprint returns a value that changes when a table of the inet family is recreated, or gains or loses a rule. It is
// empty if there is no such table.
func Fingerprint(table string) (string, error) {
	const tableHandle = 4 // NFTA_TABLE_HANDLE
	tables, err := query(unix.NFT_MSG_GETTABLE, 0, unix.NFPROTO_INET, nl.NewRtAttr(unix.NFTA_TABLE_NAME, nl.ZeroTerminated(table)))
	if errors.Is(err, unix.ENOENT) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	loaded, err := Rules(table)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	for _, m := range tables {
		sum.Write(parse(m[nl.SizeofNfgenmsg:])[tableHandle])
	}
	for _, rule := range loaded {
		sum.Write(binary.BigEndian.AppendUint64(nil, rule.Handle))
	}
	return string(sum.Sum(nil)), nil
}

// LoadedRule is a rule that the kernel holds.
type LoadedRule struct {
	Chain   string
	Handle  uint64
	Comment string
}

// Rules lists the rules of a table in the inet family. A table that does not exist has none.
func Rules(table string) ([]LoadedRule, error) {
	messages, err := query(unix.NFT_MSG_GETRULE, unix.NLM_F_DUMP, unix.NFPROTO_INET,
		nl.NewRtAttr(unix.NFTA_RULE_TABLE, nl.ZeroTerminated(table)))
	rules := make([]LoadedRule, len(messages))
	for i, m := range messages {
		a := parse(m[nl.SizeofNfgenmsg:])
		rules[i].Handle = a.uint64(unix.NFTA_RULE_HANDLE)
		rules[i].Chain, rules[i].Comment = a.text(unix.NFTA_RULE_CHAIN), a.comment(unix.NFTA_RULE_USERDATA)
	}
	return rules, err
}

// LoadedElement is an element that the kernel holds, with its counter if its set has them.
type LoadedElement struct {
	Comment        string
	Packets, Bytes uint64
}

// Elements lists the elements of a set or map in the inet family.
func Elements(table, set string) ([]LoadedElement, error) {
	messages, err := query(unix.NFT_MSG_GETSETELEM, unix.NLM_F_DUMP, unix.NFPROTO_INET,
		nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_TABLE, nl.ZeroTerminated(table)),
		nl.NewRtAttr(unix.NFTA_SET_ELEM_LIST_SET, nl.ZeroTerminated(set)))
	var elements []LoadedElement
	for _, m := range messages {
		list, _ := nl.ParseRouteAttr(parse(m[nl.SizeofNfgenmsg:])[unix.NFTA_SET_ELEM_LIST_ELEMENTS])
		for _, item := range list {
			a := parse(item.Value)
			counter := parse(parse(a[unix.NFTA_SET_ELEM_EXPR])[unix.NFTA_EXPR_DATA])
			elements = append(elements, LoadedElement{
				Comment: a.comment(unix.NFTA_SET_ELEM_USERDATA),
				Packets: counter.uint64(unix.NFTA_COUNTER_PACKETS), Bytes: counter.uint64(unix.NFTA_COUNTER_BYTES),
			})
		}
	}
	return elements, err
}

// query sends one netlink request, and repeats it if the rules changed in the middle of the response.
func query(message, flags int, family uint8, attrs ...*nl.RtAttr) ([][]byte, error) {
	messages, err := rtnetlink.Dump(func() ([][]byte, error) {
		req := nl.NewNetlinkRequest(unix.NFNL_SUBSYS_NFTABLES<<8|message, flags)
		req.AddData(&nl.Nfgenmsg{NfgenFamily: family, Version: unix.NFNETLINK_V0})
		for _, a := range attrs {
			req.AddData(a)
		}
		return req.Execute(unix.NETLINK_NETFILTER, 0)
	})
	if err != nil {
		return nil, fmt.Errorf("read nftables: %w", err)
	}
	return messages, nil
}

type attributes map[uint16][]byte

func parse(data []byte) attributes {
	list, _ := nl.ParseRouteAttr(data) // An attribute that cannot be parsed counts as absent.
	a := make(attributes, len(list))
	for _, attr := range list {
		a[attr.Attr.Type&nl.NLA_TYPE_MASK] = attr.Value
	}
	return a
}

func (a attributes) text(key uint16) string { return unix.ByteSliceToString(a[key]) }

func (a attributes) uint32(key uint16) uint32 {
	if len(a[key]) != 4 {
		return 0
	}
	return binary.BigEndian.Uint32(a[key])
}

func (a attributes) uint64(key uint16) uint64 {
	if len(a[key]) != 8 {
		return 0
	}
	return binary.BigEndian.Uint64(a[key])
}

// comment reads user data in which nft has written type 0, a length, and the text.
func (a attributes) comment(key uint16) string {
	if data := a[key]; len(data) > 2 && data[0] == 0 {
		return unix.ByteSliceToString(data[2:])
	}
	return ""
}
