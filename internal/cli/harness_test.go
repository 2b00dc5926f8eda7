//go:build linux

package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// asProgram makes the test binary act as wetdock, for commands that replace their process.
const asProgram = "WETDOCK_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		os.Exit((&App{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}).Run(context.Background(), os.Args[1:]))
	}
	nstest.Main(m)
}

// world is a user, a host and a running service.
type world struct {
	*fakeService
	t          *testing.T
	home       home.Home
	kubeconfig string
	host       *fakeHost
	root       bool
	stdin      io.Reader
	check      []userapi.CheckEvent
}

func newWorld(t *testing.T) *world {
	dir := t.TempDir()
	w := &world{
		fakeService: newFakeService(t), t: t, home: home.Home(dir), kubeconfig: filepath.Join(dir, "kubeconfig"),
		root: true, stdin: strings.NewReader(""), check: []userapi.CheckEvent{{Version: "1.34.3"}},
	}
	w.host = &fakeHost{config: w.config}
	t.Setenv("WETDOCK_HOME", dir)
	t.Setenv("KUBECONFIG", w.kubeconfig)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SUDO_USER", "")
	w.write(w.home.ClientConfig(), string(w.config))
	w.answer(userapi.RouteVersion, userapi.ServiceInfo{ID: "serviceone", Version: "0.9.0"})
	w.endpoint.HandleFunc(userapi.RouteCheck, func(out http.ResponseWriter, _ *http.Request) {
		for _, event := range w.check {
			_ = json.NewEncoder(out).Encode(event)
		}
	})
	return w
}

func (w *world) answer(route string, body any) {
	w.endpoint.HandleFunc(route, func(out http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(out).Encode(body) })
}

func (w *world) write(path, text string) string {
	w.t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		w.t.Fatal(err)
	}
	return path
}

func (w *world) file(text string) string {
	return w.write(filepath.Join(w.t.TempDir(), "cluster.yaml"), text)
}

func (w *world) contexts() *clientcmdapi.Config { return must(clientcmd.LoadFromFile(w.kubeconfig)) }

// wantWrites checks what clients have changed since it was last called.
func (w *world) wantWrites(want ...string) {
	w.t.Helper()
	var got []string
	w.locked(func() { got, w.writes = w.writes, nil })
	if !slices.Equal(got, want) {
		w.t.Errorf("writes = %q, want %q", got, want)
	}
}

// advance plays the controller: it records steps for the cluster's present spec.
func (w *world) advance(key string, steps ...condition.Step) {
	c := stored[v1.Cluster](w.fakeService, "clusters/"+key)
	c.Status.ObservedGeneration, c.Status.Version = c.Generation, "1.34.3"
	c.Status.Nodes, c.Status.ReadyNodes, c.Status.LocalNodes = c.Spec.Nodes, c.Spec.Nodes, c.Spec.Nodes
	condition.Set(&c.Status.Conditions, c.Generation, "all is proven", steps...)
	name := "wetdock-" + strings.ReplaceAll(strings.TrimPrefix(key, "default/"), "/", "-")
	w.put("secrets", &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: c.KubeconfigSecret(), Namespace: c.Namespace},
		Data:       map[string][]byte{v1.KubeconfigKey: kubeconfigOf(name, &clientcmdapi.Cluster{Server: w.URL}, &clientcmdapi.AuthInfo{Token: key})},
	})
	w.put("clusters", c)
}

func done(n int) (steps []condition.Step) {
	for _, step := range v1.ClusterSteps()[:n] {
		steps = append(steps, condition.Done(step, "Done", ""))
	}
	return steps
}

// succeed runs a command that waits for a cluster, and makes that cluster Ready.
func (w *world) succeed(key string, args ...string) *run {
	w.t.Helper()
	r := w.start(args...)
	r.sees("waiting for the service")
	w.advance(key, done(5)...)
	return r.exits(0)
}

func (w *world) addCluster(name string) {
	w.put("clusters", &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}, Spec: v1.ClusterSpec{Nodes: 2}})
	w.advance("default/"+name, done(5)...)
}

// run is one command at work.
type run struct {
	t              *testing.T
	stdout, stderr buffer
	interrupt      context.CancelFunc
	done           chan struct{}
	code           int
}

type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func (w *world) start(args ...string) *run {
	ctx, cancel := context.WithTimeout(w.t.Context(), time.Minute)
	r := &run{t: w.t, interrupt: cancel, done: make(chan struct{})}
	app := &App{Version: "1.0.0", Stdin: w.stdin, Stdout: &r.stdout, Stderr: &r.stderr, Root: w.root}
	if w.host != nil {
		app.Host = w.host
	}
	go func() {
		defer close(r.done)
		r.code = app.Run(ctx, args)
	}()
	w.t.Cleanup(func() { <-r.done })
	return r
}

// sees waits until standard error holds text.
func (r *run) sees(text string) {
	r.t.Helper()
	for ended := false; !strings.Contains(r.stderr.String(), text); {
		if ended {
			r.t.Fatalf("the command ended without saying %q:\n%s", text, r)
		}
		select {
		case <-r.done:
			ended = true
		case <-time.After(time.Millisecond):
		}
	}
}

// exits waits for the end, and checks the exit code and what standard error holds.
func (r *run) exits(code int, stderr ...string) *run {
	r.t.Helper()
	if <-r.done; r.code != code {
		r.t.Fatalf("exit code %d, want %d:\n%s", r.code, code, r)
	}
	for _, text := range stderr {
		r.sees(text)
	}
	return r
}

func (r *run) prints(texts ...string) *run {
	r.t.Helper()
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(r.stdout.String()), " "), text) {
			r.t.Errorf("standard output lacks %q:\n%s", text, r)
		}
	}
	return r
}

func (r *run) printsOnly(text string) {
	r.t.Helper()
	if r.stdout.String() != text {
		r.t.Errorf("standard output is not %q:\n%s", text, r)
	}
}

func (r *run) String() string { return fmt.Sprintf("stdout:\n%sstderr:\n%s", &r.stdout, &r.stderr) }

// fakeHost notes what it is asked for. Like a real one, it writes and purges the home's client configuration.
type fakeHost struct {
	Host
	config []byte
	calls  []any
}

func (h *fakeHost) Up(_ context.Context, o UpOptions) (bool, error) {
	h.calls = append(h.calls, o)
	return true, os.WriteFile(o.Home.ClientConfig(), h.config, 0o600)
}

func (h *fakeHost) Down(_ context.Context, dir home.Home, purge, _ bool, _ func(string)) error {
	if h.calls = append(h.calls, purge); purge {
		return os.Remove(dir.ClientConfig())
	}
	return nil
}

func (h *fakeHost) Serve(ctx context.Context, o ServeOptions, log io.Writer) error {
	fmt.Fprintln(log, "serving on", o.Listen)
	<-ctx.Done()
	return ctx.Err()
}

func (h *fakeHost) Join(_ context.Context, o JoinOptions) error {
	h.calls = append(h.calls, o)
	return nil
}

func (h *fakeHost) Leave(_ context.Context, dir string, _ bool, _ func(string)) error {
	h.calls = append(h.calls, dir)
	return nil
}
