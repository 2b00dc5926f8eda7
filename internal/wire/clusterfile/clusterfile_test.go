package clusterfile

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	v1 "github.com/wetdock/wetdock/api/v1"
)

const (
	head   = "apiVersion: wetdock.io/v1\nkind: Cluster\nmetadata:\n  name: dev\n"
	secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
	clean  = head + "spec:\n  version: \"1.40\"\n  nodes: 2\n  network: {cni: none, relayOnly: true}\n  nodeLabels: {gpu: \"true\"}\n"
)

func TestEveryFormGivesTheCleanResult(t *testing.T) {
	want := &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "dev"}, Spec: v1.ClusterSpec{
		Version: "1.40", Nodes: 2, Network: v1.Network{CNI: v1.CNINone, RelayOnly: true}, NodeLabels: map[string]string{"gpu": "true"},
	}}
	utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(clean)
	asJSON, _ := yaml.YAMLToJSON([]byte(clean))
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF and BOM":    "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"empty documents": "---\n# nothing\n---\n\ufeff" + clean + "---\n...\n",
		"unquoted":        strings.ReplaceAll(clean, `"`, ""),
		"other spellings": strings.NewReplacer("Cluster", "cluster", "none", "None", "Only: true", "Only: Yes", ": 2",
			`: "2.0"`).Replace(clean),
		"JSON with tabs": strings.ReplaceAll(string(asJSON), ",", ",\n\t"),
		"a List":         `{"apiVersion": "v1", "kind": "List", "items": [` + string(asJSON) + `]}`,
		"merge keys":     strings.Replace(clean, "  nodes: 2\n", "  nodes: 2\n  <<: {nodes: 5}\n", 1),
		"from kubectl get": strings.Replace(clean, "name: dev", "name: dev\n  uid: x\n  creationTimestamp: 2020-01-01T00:00:00Z", 1) +
			"status: {id: abc, future: 1}\n",
	} {
		if f, err := Read("f", strings.NewReader(text)); err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff(want, f.Cluster); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range [][2]string{
		{"", "f holds no Cluster"},
		{"hello", "f:1: expected an object"},
		{"a: b", "kind: missing"},
		{"kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4", "f:2: apiVersion: must be wetdock.io/v1"},
		{"kind: Cluster\napiVersion: wetdock.io/v1", "metadata.name: missing"},
		{head + "---\nkind: Deployment", `"Deployment" cannot be in this file`},
		{head + "---\n" + head, "a second Cluster"},
		{head + head, "f:5: apiVersion: already set on line 1"},
		{head + "nodes: 2", "f:5: nodes: unknown field; did you mean spec.nodes?"},
		{head + "spec: {network: {podrange: x}}", "spec.network.podrange: unknown field; did you mean podRange?"},
		{head + "spec: {addons: {dns: {enable: no}}}", "did you mean enabled?"},
		{head + "spec: {registries: [{host: a}, {hots: b}]}", "spec.registries[1].hots: unknown field; did you mean host?"},
		{head + "spec: {proxy: {address: x}}", "the fields here are credentialsSecret, noProxy, url"},
		{head + "spec: {nodes: 1.5, versn: x}", "not \"1.5\"\nf:5: spec.versn: unknown field; did you mean version?"},
		{head + "spec: {nodes: 4294967298}", "expected a whole number"},
		{head + "spec: {featureGates: {A: maybe}}", "spec.featureGates.A: expected true or false"},
		{head + "spec: {featureGates: {A: }}", "spec.featureGates.A: expected true or false"},
		{head + "spec: {localMachines: {memory: 4GB}}", "spec.localMachines.memory: expected a quantity"},
		{head + "spec: {nodeTaints: {key: a}}", "expected a list"},
		{head + "spec: {version: [1]}", "expected text, not a list"},
		{head + "spec:\n\tnodes: 1", "indent with spaces"},
		{"```yaml\n" + head + "```", "remove the ``` lines"},
		{"// mine\n" + head, "start comments with #"},
		{head + "# caf\xe9", "save it as UTF-8"},
		{head + "spec: &a {<<: *a}", "the limit"},
		{head + secret + "data: {password: hunter2!}", "data.password: expected base64"},
		{head + secret + "stringData: hunter2", "stringData: expected fields"},
		{head + secret + secret, "a second Secret"},
		{head + strings.Replace(secret, "login", "dev-kubeconfig", 1), "choose another name"},
		{head + "  namespace: a\n" + strings.Replace(secret, "login", "login, namespace: b", 1), "beside the Cluster"},
		{head + strings.Repeat("#", MaxSize), "larger than 1 MiB"},
	} {
		if _, err := Read("f", strings.NewReader(c[0])); err == nil || !strings.Contains(err.Error(), c[1]) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.200q: got %v, want %q", c[0], err, c[1])
		}
	}
}

func TestExamplesReadAsKubectlReadsThem(t *testing.T) {
	paths, _ := filepath.Glob("../../../examples/*.yaml")
	if len(paths) == 0 {
		t.Fatal("no examples")
	}
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		f, err := Read(path, strings.NewReader(string(data)))
		if err != nil {
			t.Fatal(err)
		}
		var want v1.Cluster
		first, _, _ := strings.Cut(string(data), "\n---\n")
		if err := yaml.UnmarshalStrict([]byte(first), &want); err != nil {
			t.Fatalf("%s: %v", path, err)
		}
		if diff := cmp.Diff(want.Spec, f.Cluster.Spec); diff != "" {
			t.Errorf("%s:\n%s", path, diff)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.StringMatching(`[ -~\n\té]{0,20}`), rapid.SampledFrom([]string{
			"null", "~", "1.10", "0x1", "no", "<<", "a/b",
		}))
		want := v1.Cluster{Spec: v1.ClusterSpec{NodeLabels: rapid.MapOfN(text, text, 1, 4).Draw(t, "labels")}}
		want.APIVersion, want.Kind, want.Name = "wetdock.io/v1", "Cluster", "dev"
		data, _ := json.Marshal(want)
		if rapid.Bool().Draw(t, "escape slashes") { // as PHP does
			data = []byte(strings.ReplaceAll(string(data), "/", `\/`))
		}
		f, err := Read("f", strings.NewReader(string(data)))
		if err != nil || !cmp.Equal(want.Spec, f.Cluster.Spec) {
			t.Fatalf("%s: got %+v, %v", data, f, err)
		}
	})
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line, read later, overrides it.
	m.Run()
}
