// Package manifest reads which objects Kubernetes manifests name. It keeps nothing else of them.
package manifest

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/wetdock/wetdock/internal/base/yamltext"
	"github.com/wetdock/wetdock/internal/diagnose"
)

const (
	// MaxSize limits one file, in bytes.
	MaxSize = 64 << 20
	// maxObjects limits one file, and so what its aliases can expand to.
	maxObjects = 50_000
)

// ReadPath reads a file, or the .yaml, .yml and .json files of a directory.
func ReadPath(path string, recursive bool, namespace string) (refs []diagnose.Ref, _ error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.IsDir() {
		return Read(path, f, namespace)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		wanted := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name())))
		if entry.IsDir() {
			wanted = recursive
		}
		if wanted && !strings.HasPrefix(entry.Name(), ".") {
			more, err := ReadPath(filepath.Join(path, entry.Name()), recursive, namespace)
			if err != nil {
				return nil, err
			}
			refs = append(refs, more...)
		}
	}
	return refs, nil
}

// Read reads YAML or JSON, and leaves out Helm's hooks and tests. An object that names no namespace gets the given one.
func Read(name string, r io.Reader, namespace string) ([]diagnose.Ref, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err == nil && len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than 64 MiB, the limit for a manifest", name)
	}
	if err == nil {
		data, err = yamltext.Normalize(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	m := reader{name: name, namespace: namespace}
	for _, d := range split(data) {
		// Leading blank lines make the parser's line numbers match the file's. They are added only after a failure.
		if m.read(d.text) != nil {
			return nil, m.read(append(bytes.Repeat([]byte("\n"), d.line), d.text...))
		}
	}
	return m.refs, nil
}

type reader struct {
	name, namespace string
	refs            []diagnose.Ref
	visited         int
}

func (m *reader) read(text []byte) error {
	text, _ = yamltext.Normalize(text) // It is UTF-8 already, but may be JSON among YAML.
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return yamltext.SyntaxError(m.name, text, err)
	}
	if len(document.Content) == 0 {
		return nil
	}
	return m.add(document.Content[0], header{}, 0)
}

// header is the part of an object that is read.
type header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string
	Metadata   struct {
		Name, Namespace string
		GenerateName    string `yaml:"generateName"`
		Annotations     map[string]yaml.Node
	}
	Items yaml.Node
}

// add takes an object, or a list of them. The items of a list such as a PodList inherit its kind.
func (m *reader) add(n *yaml.Node, h header, depth int) error {
	fail := func(format string, args ...any) error {
		return fmt.Errorf("%s: line %d: %s", m.name, n.Line, fmt.Sprintf(format, args...))
	}
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	m.visited++
	switch {
	case m.visited > maxObjects || depth > 8:
		return fail("more than %d objects, or lists more than 8 deep", maxObjects)
	case n.Tag == "!!null" || n.Kind == yaml.MappingNode && len(n.Content) == 0 || n.Kind == 0:
		return nil
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			if err := m.add(item, h, depth+1); err != nil {
				return err
			}
		}
		return nil
	case n.Kind != yaml.MappingNode:
		return fail("expected an object with apiVersion, kind and metadata")
	}
	if err := n.Decode(&h); err != nil {
		if strings.Contains(err.Error(), "already defined") {
			return fmt.Errorf("%s: %s; put --- between objects", m.name, strings.TrimSpace(strings.Split(err.Error(), "\n")[1]))
		}
		// The parser's own message would quote a value, which may be a Secret's.
		return fail("apiVersion, kind and metadata.name must be text; if this is a template, render it first")
	}
	kind, name, namespace := strings.TrimSpace(h.Kind), strings.TrimSpace(h.Metadata.Name), strings.TrimSpace(h.Metadata.Namespace)
	version, err := schema.ParseGroupVersion(strings.TrimSpace(h.APIVersion))
	_, hook := h.Metadata.Annotations[diagnose.HookAnnotation]
	switch {
	case strings.HasSuffix(kind, "List") && (name == "" || h.Items.Kind != 0):
		return m.add(&h.Items, header{APIVersion: h.APIVersion, Kind: strings.TrimSuffix(kind, "List")}, depth+1)
	case hook, version.Group == "kustomize.config.k8s.io":
		return nil
	case kind == "":
		return fail("the object has no kind")
	case err != nil || version.Version == "":
		return fail("the %.60s has no valid apiVersion", kind)
	case name == "" && h.Metadata.GenerateName != "":
		return fail("the %.60s has only a generateName; wait for it by its labels, with -l", kind)
	case name == "":
		return fail("the %.60s has no metadata.name", kind)
	case strings.ContainsFunc(name, func(r rune) bool { return r == '/' || unicode.IsControl(r) }):
		return fail("the %.60s cannot be called %.80q", kind, name)
	case namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0:
		return fail("%.80q is not a valid namespace: use lower-case letters, digits and dashes", namespace)
	}
	m.refs = append(m.refs, diagnose.Ref{Group: version.Group, Kind: kind, Name: name, Namespace: cmp.Or(namespace, m.namespace)})
	return nil
}
