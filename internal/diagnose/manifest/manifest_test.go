package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/wetdock/wetdock/internal/diagnose"
)

const (
	service    = "apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n"
	deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\n  namespace: other\n"
	plain      = service + "---\n" + deployment
	both       = "/Service/shop/web apps/Deployment/other/web"

	serviceJSON    = `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web", "annotations": {"a": "\/ \ud83d\ude00"}}}`
	deploymentJSON = "{\n\t\"apiVersion\": \"apps/v1\",\n\t\"kind\": \"Deployment\",\n\t\"metadata\": {\"name\": \"web\", \"namespace\": \"other\"}\n}"

	helmHead  = "Release \"shop\" has been upgraded. Happy Helming!\nNAME: shop\nLAST DEPLOYED: today\nSTATUS: deployed\n"
	helmHook  = "---\n# Source: shop/test.yaml\napiVersion: v1\nkind: Pod\nmetadata:\n  name: test\n  annotations:\n    \"helm.sh/hook\": test\n"
	helmNotes = "NOTES:\n1. Get the URL: run this\n\texport A=$(kubectl get svc: x)\n"
)

func names(refs []diagnose.Ref) string {
	var all []string
	for _, r := range refs {
		all = append(all, fmt.Sprint(r.Group, "/", r.Kind, "/", r.Namespace, "/", r.Name))
	}
	return strings.Join(all, " ")
}

func TestReadsWhatUsersHave(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for name, text := range map[string]string{
		"plain":                   plain,
		"CRLF and a BOM":          "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":                  utf16,
		"files joined with cat":   "\ufeff" + service + "\ufeff---\n" + deployment,
		"empty documents":         "---\n---\n# only a comment\n--- # another\n" + service + "...\n---\nnull\n---\n{}\n---\n" + deployment + "---",
		"a directive":             "%YAML 1.2\n---\n" + plain,
		"JSON values":             serviceJSON + "\n" + deploymentJSON,
		"JSON documents":          serviceJSON + "\n---\n" + deploymentJSON,
		"a JSON array":            "[" + serviceJSON + "," + deploymentJSON + "]",
		"a List":                  `{"apiVersion": "v1", "kind": "List", "items": [` + serviceJSON + "," + deploymentJSON + "]}",
		"a typed and empty List":  "apiVersion: v1\nkind: ServiceList\nitems: [{metadata: {name: web}}]\n---\napiVersion: v1\nkind: List\nitems: []\n---\n" + deployment,
		"a dry run of Helm's":     helmHead + "HOOKS:\n" + helmHook + "MANIFEST:\n---\n" + plain + "\n" + helmNotes,
		"an example in the notes": plain + helmNotes + "---\n" + strings.ReplaceAll(service, "web", "example"),
		"notes in front":          helmHead + helmNotes + "---\n" + plain,
		"two charts":              service + helmNotes + helmHead + "---\n# Source: b/d.yaml\n" + deployment,
		"a pull in front":         "Pulled: example.test/shop:1\nDigest: sha256:00\n" + plain,
	} {
		if refs, err := Read("f.yaml", strings.NewReader(text), "shop"); err != nil || names(refs) != both {
			t.Errorf("%s: got %s, %v", name, names(refs), err)
		}
	}
}

func TestNamesWhatIsBroken(t *testing.T) {
	bomb := []byte("a: &a [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}]\n")
	for c := 'b'; c < 'h'; c++ {
		bomb = fmt.Appendf(bomb, "%c: &%[1]c [%s]\n", c, strings.Repeat("*"+string(c-1)+",", 10))
	}
	for text, want := range map[string]string{
		plain + "spec: a: b\n":                                        "f.yaml is not valid YAML or JSON: line 11",
		helmHead + "---\r\n" + service + "\tspec: {}\n":               "indent with spaces",
		plain + "spec:\n  a: 1\n  b:\n    c: 2\n   d: 3\n  e: 4\n":    "line 15: did not find expected key",
		plain + "data: {word: *s3cr3t}\n":                             "line 11: unknown anchor",
		service + "  namespace: a/b\n":                                `line 1: "a/b" is not a valid namespace`,
		`{apiVersion: v1, kind: Pod, metadata: {name: "a\e"}}`:        `cannot be called "a\x1b"`,
		service + deployment:                                          "put --- between objects",
		plain + "---\nkind: Service\nmetadata: {name: a}\n":           "f.yaml: line 12: the Service has no valid apiVersion",
		"apiVersion: v1\nmetadata: {name: a}\n":                       "line 1: the object has no kind",
		"apiVersion: v1\nkind: Pod\n":                                 "no metadata.name",
		"apiVersion: v1\nkind: Pod\nmetadata: {generateName: a-}\n":   "with -l",
		"apiVersion: v1\nkind: Pod\nmetadata:\n  name: {{ .Name }}\n": "render it first",
		"apiVersion: v1\nkind: Secret\nmetadata: s3cr3t\n":            "must be text",
		"s3cr3t\n":     "expected an object",
		"\x00\x01\xff": "UTF-8 text",
		"{\n\"kind\": \"Pod\",\n\"metadata\": {\"name\": \"a\"\n":       "line 3",
		string(bomb) + "apiVersion: v1\nkind: List\nitems: *g\n":        "more than 50000 objects",
		strings.Repeat("[", 20) + serviceJSON + strings.Repeat("]", 20): "more than 8 deep",
	} {
		_, err := Read("f.yaml", strings.NewReader(text), "")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("%.80q: got %v, want %q", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestRefusesWhatIsTooLarge(t *testing.T) {
	if _, err := Read("f.yaml", endless{}, ""); err == nil || !strings.Contains(err.Error(), "64 MiB") {
		t.Error(err)
	}
}

func TestReadsADirectory(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"a.YML": service, "sub/b.json": deploymentJSON, "README.md": "words", ".hidden.yaml": "words",
		"kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for recursive, want := range map[bool]string{false: "/Service/shop/web", true: both} {
		if refs, err := ReadPath(dir, recursive, "shop"); err != nil || names(refs) != want {
			t.Errorf("recursive %t: got %s, %v", recursive, names(refs), err)
		}
	}
}
