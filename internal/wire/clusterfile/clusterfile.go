// Package clusterfile reads the file of wetdock up -f: one Cluster, and the Secrets that it names.
package clusterfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/yamltext"
)

// MaxSize limits a file, in bytes.
const MaxSize = 1 << 20

// File holds the objects that a file declares. Fields that a server adds, such as a status, are left out.
type File struct {
	Cluster *v1.Cluster
	Secrets []*corev1.Secret
	// Given lists the paths that the Cluster's spec sets, such as spec.nodes. It distinguishes "nodes: 0" from an absent field.
	Given []string
}

// Read reads YAML or JSON. Its error lists each problem with the file name, the line and the field.
func Read(name string, r io.Reader) (*File, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is larger than 1 MiB, the limit for a Cluster file", name)
	}
	if data, err = yamltext.Normalize(data); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}

	f, d := &File{}, &decoder{file: name, given: map[string]bool{}}
	for documents := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, yamltext.SyntaxError(name, data, err)
		}
		f.add(d, document.Content[0])
	}
	if err := errors.Join(d.errs...); err != nil {
		return nil, err
	}
	if f.Cluster == nil {
		return nil, fmt.Errorf("%s holds no Cluster; it needs apiVersion: %s, kind: Cluster and metadata.name", name, v1.GroupVersion)
	}
	for _, s := range f.Secrets {
		f.Cluster.Namespace = cmp.Or(f.Cluster.Namespace, s.Namespace)
		if s.Namespace != "" && s.Namespace != f.Cluster.Namespace {
			return nil, fmt.Errorf("%s: Secret %s is in namespace %q, but must be beside the Cluster, in %q",
				name, s.Name, s.Namespace, f.Cluster.Namespace)
		}
		if s.Name == f.Cluster.KubeconfigSecret() {
			return nil, fmt.Errorf("%s: the service keeps the cluster's kubeconfig in Secret %s; choose another name", name, s.Name)
		}
	}
	return f, nil
}

func (f *File) add(d *decoder, n *yaml.Node) {
	if isNull(n) {
		return
	}
	if n.Kind != yaml.MappingNode {
		d.fail(n, "", "expected an object with apiVersion, kind and metadata")
		return
	}
	top := map[string]*yaml.Node{}
	for _, p := range d.pairs(n, "") {
		top[p.key.Value] = p.value
	}
	kind := top["kind"]
	if kind == nil {
		d.fail(n, "kind", "missing; write kind: Cluster or kind: Secret")
		return
	}
	switch strings.ToLower(strings.TrimSpace(kind.Value)) {
	case "cluster":
		c := &v1.Cluster{}
		if !d.object(n, top["apiVersion"], v1.GroupVersion.String(), c, &c.ObjectMeta) {
			return
		}
		if f.Cluster != nil {
			d.fail(n, "", "a second Cluster; give each its own file")
		}
		if cni := v1.CNI(strings.ToLower(string(c.Spec.Network.CNI))); cni == v1.CNINone || cni == v1.CNIWetdock {
			c.Spec.Network.CNI = cni
		}
		f.Cluster = &v1.Cluster{ObjectMeta: c.ObjectMeta, Spec: c.Spec}
		f.Given = slices.DeleteFunc(slices.Sorted(maps.Keys(d.given)), func(path string) bool { return !strings.HasPrefix(path, "spec.") })
	case "secret":
		s := &corev1.Secret{}
		if !d.object(n, top["apiVersion"], "v1", s, &s.ObjectMeta) {
			return
		}
		if slices.ContainsFunc(f.Secrets, func(other *corev1.Secret) bool { return other.Name == s.Name }) {
			d.fail(n, "metadata.name", "a second Secret named %q", s.Name)
		}
		s.TypeMeta = metav1.TypeMeta{}
		f.Secrets = append(f.Secrets, s)
	case "list":
		if items := top["items"]; items != nil && d.countValue(n) {
			for _, item := range items.Content {
				f.add(d, item)
			}
		}
	default:
		d.fail(kind, "kind", "%q cannot be in this file, only Cluster and Secret; apply workloads with kubectl once the cluster is up",
			kind.Value)
	}
}

// object decodes one API object, and keeps only the metadata that a user sets.
func (d *decoder) object(n, apiVersion *yaml.Node, want string, into any, meta *metav1.ObjectMeta) bool {
	if apiVersion == nil || !strings.EqualFold(apiVersion.Value, want) {
		d.fail(cmp.Or(apiVersion, n), "apiVersion", "must be %s", want)
		return false
	}
	before := len(d.errs)
	d.decode(n, "", reflect.ValueOf(into).Elem())
	if meta.Name == "" && len(d.errs) == before {
		d.fail(n, "metadata.name", "missing")
	}
	*meta = metav1.ObjectMeta{Name: meta.Name, Namespace: meta.Namespace, Labels: meta.Labels, Annotations: meta.Annotations}
	return true
}
