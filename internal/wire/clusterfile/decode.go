package clusterfile

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/resource"
)

const (
	maxErrors = 20
	// maxValues bounds what aliases can expand to.
	maxValues = 50_000
)

// decoder fills API types from YAML nodes. Unlike a decoder that goes through JSON, it knows each value's line,
// and lets the field's type decide what a scalar means: "version: 1.40" is text, not the number 1.4.
type decoder struct {
	file   string
	errs   []error
	values int
	given  map[string]bool // the paths that have a value
}

func (d *decoder) fail(n *yaml.Node, path, format string, args ...any) {
	if path != "" {
		path += ": "
	}
	err := fmt.Errorf("%s:%d: %s%s", d.file, n.Line, path, fmt.Sprintf(format, args...))
	seen := slices.ContainsFunc(d.errs, func(e error) bool { return e.Error() == err.Error() })
	if !seen && len(d.errs) < maxErrors {
		d.errs = append(d.errs, err)
	}
}

// countValue counts one more value, and reports whether the file is still within maxValues.
func (d *decoder) countValue(n *yaml.Node) bool {
	d.values++
	if d.values == maxValues {
		d.fail(n, "", "more than %d values, the limit for a Cluster file", maxValues)
	}
	return d.values < maxValues
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (d *decoder) decode(n *yaml.Node, path string, v reflect.Value) {
	n = unalias(n)
	if !d.countValue(n) || isNull(n) {
		return
	}
	d.given[path] = true
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch target := v.Addr().Interface().(type) {
	case *resource.Quantity:
		q, err := resource.ParseQuantity(strings.TrimSpace(n.Value))
		*target = q
		if err != nil {
			d.fail(n, path, "expected a quantity such as 2, 500m or 4Gi, not %s", describe(n))
		}
		return
	case *[]byte:
		data, err := base64.StdEncoding.DecodeString(n.Value)
		*target = data
		if err != nil || n.Kind != yaml.ScalarNode {
			d.fail(n, path, "expected base64; put plain text under stringData")
		}
		return
	case json.Unmarshaler:
		return // The server sets times and managed fields, so they are dropped.
	}
	switch v.Kind() {
	case reflect.Struct:
		d.decodeStruct(n, path, v)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, p := range d.pairs(n, path) {
			item := reflect.New(v.Type().Elem()).Elem()
			if item.Kind() == reflect.Bool && isNull(p.value) {
				d.fail(p.key, join(path, p.key.Value), "expected true or false")
			}
			d.decode(p.value, join(path, p.key.Value), item)
			v.SetMapIndex(reflect.ValueOf(p.key.Value).Convert(v.Type().Key()), item)
		}
	case reflect.Slice:
		if n.Kind != yaml.SequenceNode {
			d.fail(n, path, "expected a list; start each item with a dash")
			return
		}
		for i, node := range n.Content {
			if !isNull(node) {
				item := reflect.New(v.Type().Elem()).Elem()
				d.decode(node, fmt.Sprintf("%s[%d]", path, i), item)
				v.Set(reflect.Append(v, item))
			}
		}
	default:
		d.decodeScalar(n, path, v)
	}
}

func (d *decoder) decodeScalar(n *yaml.Node, path string, v reflect.Value) {
	switch word := strings.ToLower(strings.TrimSpace(n.Value)); {
	case v.CanInt():
		i, err := strconv.ParseInt(strings.TrimSuffix(word, ".0"), 10, v.Type().Bits())
		v.SetInt(i)
		if err != nil {
			d.fail(n, path, "expected a whole number, not %s", describe(n))
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(word == "true" || word == "yes" || word == "on")
		if !v.Bool() && word != "false" && word != "no" && word != "off" {
			d.fail(n, path, "expected true or false, not %s", describe(n))
		}
	case n.Kind == yaml.ScalarNode:
		v.SetString(n.Value)
	default:
		d.fail(n, path, "expected text, not %s", describe(n))
	}
}

func (d *decoder) decodeStruct(n *yaml.Node, path string, v reflect.Value) {
	fields := fieldsOf(v.Type())
	for _, p := range d.pairs(n, path) {
		name := p.key.Value
		if field, ok := fields[name]; !ok {
			d.fail(p.key, join(path, name), "unknown field; %s", suggest(name, path, v.Type()))
		} else if path != "" || name != "status" {
			d.decode(p.value, join(path, name), v.FieldByIndex(field.Index))
		}
	}
}

type pair struct{ key, value *yaml.Node }

// pairs lists a mapping's entries, with those that its merge keys bring in.
func (d *decoder) pairs(n *yaml.Node, path string) (pairs []pair) {
	n = unalias(n)
	if n.Kind != yaml.MappingNode {
		// The error does not quote the value, which may come from a Secret.
		d.fail(n, path, "expected fields, each written as name: value")
		return nil
	}
	var merged []*yaml.Node
	lines := map[string]int{}
	for p := range slices.Chunk(n.Content, 2) {
		key, value := unalias(p[0]), unalias(p[1])
		switch {
		case !d.countValue(key):
			return nil
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == "!!merge":
			merged = append(merged, value)
		case lines[key.Value] != 0:
			d.fail(key, join(path, key.Value), "already set on line %d; put --- between objects", lines[key.Value])
		default:
			lines[key.Value] = key.Line
			pairs = append(pairs, pair{key, value})
		}
	}
	for _, m := range merged {
		for _, p := range d.pairs(m, path) {
			if lines[p.key.Value] == 0 {
				lines[p.key.Value] = p.key.Line
				pairs = append(pairs, p)
			}
		}
	}
	return pairs
}

func describe(n *yaml.Node) string {
	switch n.Kind {
	case yaml.SequenceNode:
		return "a list"
	case yaml.MappingNode:
		return "fields"
	}
	return fmt.Sprintf("%.40q", n.Value)
}

func join(path, name string) string {
	if path == "" {
		return name
	}
	return path + "." + name
}
