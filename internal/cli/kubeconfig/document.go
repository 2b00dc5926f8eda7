package kubeconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/tools/clientcmd"
)

// document is a kubeconfig as it was written. The types of clientcmd would lose comments, order and unknown fields.
type document struct {
	root     *yaml.Node
	all      []*yaml.Node // kubectl reads only the first, but the others are kept
	preamble []byte       // the comments of a file that has nothing else
	encoding encoding.Encoding
	crlf     bool
	json     bool
	changed  bool
}

func parse(data []byte) (*document, error) {
	d := &document{encoding: encodingOf(data)}
	text, err := d.encoding.NewDecoder().Bytes(data)
	if err != nil {
		return nil, err
	}
	d.crlf = bytes.Contains(text, []byte("\r\n"))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	d.json = json.Valid(text) && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	if _, err := clientcmd.Load(text); err != nil {
		return nil, err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		node := &yaml.Node{}
		if err := decoder.Decode(node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		d.all = append(d.all, node)
	}
	if len(d.all) == 0 {
		text = bytes.TrimSpace(text)
		if len(text) > 0 {
			d.preamble = slices.Concat(text, []byte("\n"))
		}
		d.all = []*yaml.Node{{Kind: yaml.DocumentNode, Content: []*yaml.Node{mapping()}}}
	}
	d.root = d.all[0].Content[0]
	if d.root.Kind != yaml.MappingNode || len(d.root.Content) == 0 {
		*d.root = *mapping(scalar("apiVersion"), scalar("v1"), scalar("kind"), scalar("Config"))
	}
	return d, nil
}

func encodingOf(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xef\xbb\xbf")):
		return unicode.UTF8BOM
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return encoding.Nop
}

// bytes encodes the document in the format in which it was read, and verifies that kubectl can still read it.
func (d *document) bytes() ([]byte, error) {
	text, err := d.text()
	if err != nil {
		return nil, err
	}
	if _, err := clientcmd.Load(text); err != nil {
		return nil, err
	}
	if d.crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return d.encoding.NewEncoder().Bytes(text)
}

func (d *document) text() ([]byte, error) {
	if d.json {
		text, err := json.MarshalIndent(value(d.root), "", "  ")
		return append(text, '\n'), err
	}
	out := bytes.NewBuffer(slices.Clone(d.preamble))
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	for _, node := range d.all {
		if err := encoder.Encode(node); err != nil {
			return nil, err
		}
	}
	err := encoder.Close()
	return out.Bytes(), err
}

// set sets the value of a key in a mapping, unless the key already has that value.
func (d *document) set(m *yaml.Node, key string, to *yaml.Node) {
	switch old := get(m, key); {
	case old == nil:
		m.Content = append(m.Content, scalar(key), to)
	case reflect.DeepEqual(value(old), value(to)):
		return
	default:
		old.Kind = to.Kind
		old.Tag = to.Tag
		old.Style = to.Style
		old.Value = to.Value
		old.Content = to.Content
	}
	d.changed = true
}

// add appends to the list under a key of a mapping.
func (d *document) add(m *yaml.Node, key string, item *yaml.Node) {
	list := get(m, key)
	if list == nil || list.Kind != yaml.SequenceNode {
		d.set(m, key, &yaml.Node{Kind: yaml.SequenceNode, Content: append(slices.Clone(items(list)), item)})
		return
	}
	if len(list.Content) == 0 {
		list.Style = 0 // "[]" was only a way to write an empty list.
	}
	list.Content = append(list.Content, item)
	d.changed = true
}

func get(m *yaml.Node, key string) *yaml.Node {
	if m == nil || m.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(m.Content, 2) {
		if pair[0].Value == key {
			return pair[1]
		}
	}
	return nil
}

func items(list *yaml.Node) []*yaml.Node {
	switch {
	case list == nil:
		return nil
	case list.Kind == yaml.AliasNode:
		return items(list.Alias)
	}
	return list.Content
}

func named(list *yaml.Node, name string) *yaml.Node {
	for _, item := range items(list) {
		if text(get(item, "name")) == name {
			return item
		}
	}
	return nil
}

func text(n *yaml.Node) string {
	if n == nil || value(n) == nil {
		return ""
	}
	return n.Value
}

func value(n *yaml.Node) (v any) {
	_ = n.Decode(&v) // parse has verified that the whole file decodes.
	return v
}

func scalar(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }

func mapping(pairs ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: pairs}
}
