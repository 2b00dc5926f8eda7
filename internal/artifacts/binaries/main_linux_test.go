package binaries

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestMain(m *testing.M) { nstest.Main(m) }

const arch = runtime.GOARCH

var here = platform{"linux", arch}

// testSite is a release site on loopback, served from a directory.
type testSite struct {
	*httptest.Server
	dir string

	mu       sync.Mutex
	requests map[string]int // by file name
	handlers map[string]http.HandlerFunc
}

// newTestSite serves the given versions, oldest first.
func newTestSite(t *testing.T, versions ...string) *testSite {
	s := &testSite{dir: t.TempDir(), requests: map[string]int{}, handlers: map[string]http.HandlerFunc{}}
	for _, v := range versions {
		write(t, filepath.Join(s.dir, "stable-"+v[:strings.LastIndex(v, ".")]+".txt"), "v"+v+"\n")
		for _, name := range KubernetesBinaries() {
			write(t, s.path(v, name), content(v, name))
			write(t, s.path(v, name)+".sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(content(v, name)))))
		}
	}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests[filepath.Base(r.URL.Path)]++
		handler := s.handlers[filepath.Base(r.URL.Path)]
		s.mu.Unlock()
		if handler == nil {
			handler = http.FileServer(http.Dir(s.dir)).ServeHTTP
		}
		handler(w, r)
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *testSite) path(version, name string) string {
	return filepath.Join(s.dir, "v"+version, "bin", "linux", arch, name)
}

func (s *testSite) handle(name string, h http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[name] = h
}

func (s *testSite) count(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests[name]
}

// newCache returns an empty cache whose only source is the site: PATH has no micromamba.
func newCache(t *testing.T, s *testSite) Cache {
	t.Setenv("PATH", t.TempDir())
	return Cache{Dir: filepath.Join(t.TempDir(), "cache"), releaseSite: s.URL}
}

func content(version, name string) string { return "this is " + name + " " + version }

func write(t *testing.T, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o755))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
}

// filesIn lists the files below dir, but for locks and a store's digests.
func filesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() && filepath.Ext(path) != ".lock" && path != digestsFile {
			names = append(names, path)
		}
		return err
	}))
	return names
}
