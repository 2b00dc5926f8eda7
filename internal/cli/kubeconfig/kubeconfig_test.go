package kubeconfig

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/client-go/tools/clientcmd"
	"pgregory.net/rapid"

	"github.com/wetdock/wetdock/internal/cli/userfile"
)

const users = `# My clusters.
apiVersion: v1
kind: Config
x-unknown: {kept: true}
clusters:
- name: work # the office
  cluster:
    server: https://work.example
    certificate-authority: relative/ca.pem
contexts:
- name: work
  context:
    cluster: work
    user: me
users:
- name: me
  user:
    token: "0123"
current-context: work
`

var dev = Owner{Service: "one", Cluster: "default/dev"}

func source(name, token string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: %[1]s
clusters:
- name: %[1]s
  cluster:
    server: https://127.0.0.1:7443
contexts:
- name: %[1]s
  context:
    cluster: %[1]s
    user: %[1]s
users:
- name: %[1]s
  user:
    token: %[2]s
`, name, token)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// files creates a KUBECONFIG list. "-" stands for a file that does not exist.
func files(t *testing.T, contents ...string) Files {
	var paths []string
	for _, content := range contents {
		path := filepath.Join(t.TempDir(), "config")
		paths = append(paths, path)
		if content != "-" {
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	t.Setenv("KUBECONFIG", strings.Join(paths, string(filepath.ListSeparator)))
	return Find(userfile.User{})
}

func (f Files) content(i int) string { return string(must(os.ReadFile(f.paths[i]))) }

// token returns the token that kubectl would send.
func (f Files) token() string {
	config := must((&clientcmd.ClientConfigLoadingRules{Precedence: f.paths}).Load())
	return config.AuthInfos[config.Contexts[config.CurrentContext].AuthInfo].Token
}

func TestMergeThenRemoveGivesTheSameBytes(t *testing.T) {
	for name, original := range map[string]string{
		"plain":           users,
		"CRLF and BOM":    "\ufeff" + strings.ReplaceAll(users, "\n", "\r\n"),
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(users)),
		"second document": users + "---\nnote: kept\n",
	} {
		t.Run(name, func(t *testing.T) {
			f := files(t, original)
			if m := must(f.Merge(source("wetdock-dev", "a"), dev, false)); m.Current || m.Replaced || f.token() != "0123" {
				t.Errorf("merged = %+v", m)
			}
			if gone := must(f.Remove(dev)); !slices.Equal(gone, []string{"wetdock-dev"}) || f.content(0) != original {
				t.Errorf("removed %q, leaving:\n%s", gone, f.content(0))
			}
		})
	}
}

func TestMergeIntoSparseFiles(t *testing.T) {
	for _, original := range []string{
		"-", "", "\n", "# only this\n", "---\n", "{}",
		"apiVersion: v1\nkind: Config\nclusters: null\ncontexts: []\nusers:\ncurrent-context: \"\"\n",
		"apiVersion: v1\nkind: Config\nclusters: &none []\nusers: *none\ncurrent-context: null\n",
		`{"apiVersion": "v1", "kind": "Config", "x": 1}`,
	} {
		t.Run(original, func(t *testing.T) {
			f := files(t, original)
			if m := must(f.Merge(source("wetdock-dev", "a"), dev, false)); !m.Current || f.token() != "a" {
				t.Errorf("merged = %+v", m)
			}
			got := f.content(0)
			if strings.HasPrefix(original, "{") != json.Valid([]byte(got)) ||
				strings.Contains(original, "#") != strings.Contains(got, "# only this") {
				t.Errorf("got:\n%s", got)
			}
		})
	}
}

func TestEntriesOutliveKubectl(t *testing.T) {
	f := files(t, users)
	must(f.Merge(source("wetdock-dev", "a"), dev, true))
	config := must(clientcmd.LoadFromFile(f.paths[0]))
	config.Contexts["wetdock-dev"].Namespace = "shop"
	if err := clientcmd.WriteToFile(*config, f.paths[0]); err != nil {
		t.Fatal(err)
	}
	before := f.content(0)
	must(f.Merge(source("wetdock-dev", "a"), dev, true))
	if f.content(0) != before {
		t.Errorf("the same merge changed the file:\n%s", f.content(0))
	}
	must(f.Merge(source("wetdock-dev", "renewed"), dev, true))
	if f.token() != "renewed" || !strings.Contains(f.content(0), "namespace: shop") {
		t.Errorf("got:\n%s", f.content(0))
	}
	must(f.Remove(Owner{Service: "one"}))
	if strings.Contains(f.content(0), "wetdock") {
		t.Errorf("left:\n%s", f.content(0))
	}
}

func TestListsOfFiles(t *testing.T) {
	f := files(t, "-", users, string(source("wetdock-dev", "theirs")))
	m := must(f.Merge(source("wetdock-dev", "a"), dev, true))
	if m.Path != f.paths[2] || !m.Replaced || f.token() != "a" {
		t.Errorf("merged = %+v", m)
	}
	if m := must(f.Merge(source("wetdock-new", "b"), Owner{"one", "default/new"}, false)); m.Path != f.paths[1] {
		t.Errorf("a new context went to %s, not to the first file that exists", m.Path)
	}
	must(f.Remove(Owner{Service: "one"}))
	if strings.Contains(f.content(1)+f.content(2), "wetdock") {
		t.Errorf("left:\n%s%s", f.content(1), f.content(2))
	}
	t.Setenv("KUBECONFIG", os.DevNull)
	if f := Find(userfile.User{Home: t.TempDir()}); len(f.paths) > 0 {
		t.Errorf("paths = %q, want none", f.paths)
	}
}

func TestABrokenFileIsNeverWritten(t *testing.T) {
	for _, content := range []string{"clusters: [", "just text", "clusters: 5", "- a list", "apiVersion: v1\nkind: Pod", "\x00\x01"} {
		f := files(t, content)
		_, merge := f.Merge(source("wetdock-dev", "a"), dev, true)
		_, remove := f.Remove(dev)
		for _, err := range []error{f.Check("wetdock-dev"), merge, remove} {
			if err == nil || !strings.Contains(err.Error(), f.paths[0]) || f.content(0) != content {
				t.Errorf("%q: %v", content, err)
			}
		}
	}
}

func TestAnySequenceLeavesJustTheLiveEntries(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := must(parse([]byte(users)))
		live := map[string]Owner{"work": {}}
		for range rapid.IntRange(1, 8).Draw(t, "steps") {
			cluster := rapid.SampledFrom([]string{"a", "aa", ""}).Draw(t, "cluster")
			owner := Owner{rapid.SampledFrom([]string{"one", "two"}).Draw(t, "service"), cluster}
			if name := "wetdock-" + cluster; cluster != "" && rapid.Bool().Draw(t, "merge") {
				d.merge(must(parse(source(name, "t"))), name, owner)
				live[name] = owner
			} else {
				d.remove(owner)
				maps.DeleteFunc(live, func(_ string, o Owner) bool { return o == owner || cluster == "" && o.Service == owner.Service })
			}
			d = must(parse(must(d.bytes())))
		}
		config := must(clientcmd.Load(must(d.bytes())))
		if got := slices.Sorted(maps.Keys(config.Contexts)); !slices.Equal(got, slices.Sorted(maps.Keys(live))) ||
			len(config.AuthInfos) != len(live) {
			t.Fatalf("contexts %q, want those of %v", got, live)
		}
	})
}

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line, read later, overrides it.
	m.Run()
}
