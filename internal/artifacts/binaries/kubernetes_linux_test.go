package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var nodeBinaries = []string{"kube-proxy", "kubelet"}

func TestDownloadIsKeptForEverybody(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	site := newTestSite(t, "1.34.3")
	cache := newCache(t, site)
	var lines []string
	paths, err := cache.Kubernetes(t.Context(), "1.34.3", arch, nodeBinaries, func(line string) { lines = append(lines, line) })
	must(t, err)
	if !strings.HasSuffix(paths["kubelet"], "/1.34.3/kubelet") || read(t, paths["kubelet"]) != content("1.34.3", "kubelet") {
		t.Errorf("got %v", paths)
	}
	if !slices.Contains(lines, "downloading kubelet 1.34.3") {
		t.Errorf("progress: %q", lines)
	}
	for path := paths["kubelet"]; strings.HasPrefix(path, cache.Dir); path = filepath.Dir(path) {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o755 {
			t.Errorf("%s is not open to all: %v, %v", path, info, err)
		}
	}
	site.Close()
	_, err = cache.Kubernetes(t.Context(), "v1.34.3", arch, nodeBinaries, nil)
	must(t, err)
}

func TestFailedDownloadLeavesNothing(t *testing.T) {
	respond := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) }
	}
	for name, c := range map[string]struct {
		file    string
		handler http.HandlerFunc
		want    string
	}{
		"wrong content":  {"kubelet", respond("something else"), "kubelet is damaged"},
		"no checksum":    {"kubelet.sha256", http.NotFound, "does not have it"},
		"a sign-in page": {"kubelet.sha256", respond("<html>"), "holds no SHA-256"},
		"huge checksum":  {"kubelet.sha256", respond(strings.Repeat("0", 2*maxTextSize)), "larger than the limit"},
		"server error":   {"kubelet", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }, "502"},
		"cut short": {"kubelet", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, "this")
		}, "kubelet broke off after 4 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			site := newTestSite(t, "1.34.3")
			cache := newCache(t, site)
			site.handle(c.file, c.handler)
			_, err := cache.Kubernetes(t.Context(), "1.34.3", arch, nodeBinaries, nil)
			wantError(t, err, c.want)
			if left := filesIn(t, cache.Dir); len(left) > 0 {
				t.Errorf("left behind: %v", left)
			}
			site.handle(c.file, nil)
			_, err = cache.Kubernetes(t.Context(), "1.34.3", arch, nodeBinaries, nil)
			must(t, err)
		})
	}
}

func TestSilentSiteTimesOut(t *testing.T) {
	server := newTestSite(t)
	server.handle("file", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	s, err := newHTTPSource(server.URL)
	must(t, err)
	s.idleTimeout = 100 * time.Millisecond
	_, err = s.text(t.Context(), "file")
	wantError(t, err, "cannot be reached", "nothing came for 100ms")
}

// Each call opens the lock for itself, so goroutines exclude each other exactly as processes do.
func TestConcurrentCallersDownloadOnce(t *testing.T) {
	const callers = 4
	site := newTestSite(t, "1.34.3")
	cache := newCache(t, site)
	write(t, filepath.Join(cache.Dir, kubernetesDir(here), ".1.34.3.partial", "out", "kubectl"), "left by a killed process")
	var waiting, done sync.WaitGroup
	waiting.Add(callers - 1)
	site.handle("kubelet", func(w http.ResponseWriter, _ *http.Request) {
		waiting.Wait()
		fmt.Fprint(w, content("1.34.3", "kubelet"))
	})
	for range callers {
		done.Go(func() {
			paths, err := cache.Kubernetes(t.Context(), "1.34.3", arch, nodeBinaries, func(line string) {
				if strings.HasPrefix(line, "waiting for another process") {
					waiting.Done()
				}
			})
			if data, _ := os.ReadFile(paths["kubelet"]); err != nil || string(data) != content("1.34.3", "kubelet") {
				t.Errorf("got %q, %v", data, err)
			}
		})
	}
	done.Wait()
	if n, files := site.count("kubelet"), filesIn(t, cache.Dir); n != 1 || len(files) != len(nodeBinaries) {
		t.Errorf("%d downloads left %v", n, files)
	}
}

func TestCancelledDownloadLeavesNothing(t *testing.T) {
	site := newTestSite(t, "1.34.3")
	cache := newCache(t, site)
	ctx, cancel := context.WithCancel(t.Context())
	site.handle("kubelet", func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	_, err := cache.Kubernetes(ctx, "1.34.3", arch, nodeBinaries, nil)
	if left := filesIn(t, cache.Dir); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestOperatorsSourceComesFirst(t *testing.T) {
	own, upstream := newTestSite(t, "1.33.1"), newTestSite(t, "1.33.4", "1.34.3")
	filled := newCache(t, own)
	_, err := filled.Kubernetes(t.Context(), "1.33.1", arch, KubernetesBinaries(), nil)
	must(t, err)
	write(t, own.path("1.33.1", "kubelet.sha256"), "\ufeff"+strings.ToUpper(read(t, own.path("1.33.1", "kubelet.sha256")))+"  kubelet\r\n")

	for name, source := range map[string]string{"mirror": own.URL + "/", "directory": own.dir, "copy of a cache": filled.Dir} {
		t.Run(name, func(t *testing.T) {
			cache := newCache(t, upstream)
			cache.Source = source
			for _, c := range [][2]string{{"", "1.33.1"}, {"1.34", "1.34.3"}} {
				version, _, err := cache.Resolve(t.Context(), c[0])
				must(t, err)
				paths, err := cache.Kubernetes(t.Context(), version, arch, nodeBinaries, nil)
				must(t, err)
				if got := read(t, paths["kubelet"]); got != content(c[1], "kubelet") {
					t.Errorf("asked for %q and got %q", c[0], got)
				}
			}
		})
	}
}

func TestDamagedSourceIsNotPassedOver(t *testing.T) {
	own := newTestSite(t, "1.34.3")
	write(t, own.path("1.34.3", "kubelet"), "rotten")
	for _, source := range []string{own.URL, own.dir} {
		cache := newCache(t, newTestSite(t, "1.34.3"))
		cache.Source = source
		_, err := cache.Kubernetes(t.Context(), "1.34.3", arch, nodeBinaries, nil)
		wantError(t, err, source, "kubelet is damaged")
	}
}

func TestBadRequests(t *testing.T) {
	site := newTestSite(t)
	cache := newCache(t, site)
	for _, c := range []struct{ source, version, arch, name, want string }{
		{"", "1.34", arch, "kubelet", "need an exact one"},
		{"", "../1.34.3", arch, "kubelet", "unknown Kubernetes version"},
		{"", "1.34.3", "../x", "kubelet", "use amd64 or arm64"},
		{"", "1.34.3", arch, "../kubelet", "is not one of"},
		{filepath.Join(site.dir, "absent"), "1.34.3", arch, "kubelet", "is not a directory"},
		{strings.Replace(site.URL, "http://", "ftp://me:hunter2@", 1), "1.34.3", arch, "kubelet", "not a valid URL"},
		{strings.Replace(site.URL, "://", "://me:hunter2@", 1), "1.34.3", arch, "kubelet", "does not have it"},
	} {
		cache.Source = c.source
		_, err := cache.Kubernetes(t.Context(), c.version, c.arch, []string{c.name}, nil)
		wantError(t, err, c.want)
		if strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%v shows the password", err)
		}
	}
}

func TestKubectl(t *testing.T) {
	cache := newCache(t, newTestSite(t, "1.33.4", "1.34.3", "1.38.0"))
	for _, c := range [][2]string{{"", "1.34.3"}, {"1.33", "1.33.4"}, {"", "1.34.3"}, {"v1.38.0", "1.38.0"}, {"", "1.38.0"}} {
		path, err := cache.Kubectl(t.Context(), c[0], nil)
		must(t, err)
		if got := read(t, path); got != content(c[1], "kubectl") {
			t.Errorf("asked for %q and got %q, want %s", c[0], got, c[1])
		}
	}
}

func TestProgressIsThrottled(t *testing.T) {
	var out strings.Builder
	var now time.Time
	update := Progress(func(line string) { _, _ = io.WriteString(&out, line) }).throttled(func() time.Time { return now })
	for i := range 10 {
		update.printf("%d", i)
		now = now.Add(progressInterval / 4)
	}
	if out.String() != "48" {
		t.Errorf("got %q", out.String())
	}
}
