//go:build linux

package clitest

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
	"testing"
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/iostreams"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// AsBinary makes the test binary act as wetdock, for commands that replace their process.
const AsBinary = "WETDOCK_TEST_AS_PROGRAM"

// Main is the TestMain of every package that uses a Fixture. It runs the tests in a network namespace of their own.
func Main(m *testing.M) {
	if os.Getenv(AsBinary) != "" {
		os.Exit(cli.Run(context.Background(),
			&app.App{Streams: iostreams.Streams{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}}, os.Args[1:]))
	}
	nstest.Main(m)
}

// Fixture is a user, a host and a running service.
type Fixture struct {
	*FakeService
	t          *testing.T
	Home       home.Home
	Kubeconfig string
	Host       *FakeHost
	Root       bool
	Stdin      io.Reader
	Check      []userapi.CheckEvent
}

// New returns a fixture, and points the environment at it.
func New(t *testing.T) *Fixture {
	dir := t.TempDir()
	w := &Fixture{
		FakeService: NewFakeService(t), t: t, Home: home.Home(dir), Kubeconfig: filepath.Join(dir, "kubeconfig"),
		Root: true, Stdin: strings.NewReader(""), Check: []userapi.CheckEvent{{Version: "1.34.3"}},
	}
	w.Host = &FakeHost{config: w.ClientConfig}
	t.Setenv("WETDOCK_HOME", dir)
	t.Setenv("KUBECONFIG", w.Kubeconfig)
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SUDO_USER", "")
	w.Write(w.Home.ClientConfig(), string(w.ClientConfig))
	w.Answer(userapi.RouteVersion, userapi.ServiceInfo{ID: "serviceone", Version: "0.9.0"})
	w.Endpoint.HandleFunc(userapi.RouteCheck, func(out http.ResponseWriter, _ *http.Request) {
		for _, event := range w.Check {
			_ = json.NewEncoder(out).Encode(event)
		}
	})
	return w
}

// Answer makes a route of the endpoint return body as JSON.
func (w *Fixture) Answer(route string, body any) {
	w.Endpoint.HandleFunc(route, func(out http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(out).Encode(body) })
}

// Write writes text to path, and returns path.
func (w *Fixture) Write(path, text string) string {
	w.t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		w.t.Fatal(err)
	}
	return path
}

// File writes text to a temporary file, and returns its path.
func (w *Fixture) File(text string) string {
	return w.Write(filepath.Join(w.t.TempDir(), "cluster.yaml"), text)
}

// Contexts loads the user's kubeconfig.
func (w *Fixture) Contexts() *clientcmdapi.Config { return Must(clientcmd.LoadFromFile(w.Kubeconfig)) }

// WantWrites checks what clients have changed since it was last called.
func (w *Fixture) WantWrites(want ...string) {
	w.t.Helper()
	var got []string
	w.Locked(func() { got, w.writes = w.writes, nil })
	if !slices.Equal(got, want) {
		w.t.Errorf("writes = %q, want %q", got, want)
	}
}

// Advance acts as the controller: it sets the conditions of steps for the cluster's current spec.
func (w *Fixture) Advance(key string, steps ...condition.Step) {
	c := Stored[v1.Cluster](w.FakeService, "clusters/"+key)
	c.Status.ObservedGeneration = c.Generation
	c.Status.Version = "1.34.3"
	c.Status.Nodes = c.Spec.Nodes
	c.Status.ReadyNodes = c.Spec.Nodes
	c.Status.LocalNodes = c.Spec.Nodes
	condition.Set(&c.Status.Conditions, c.Generation, "all is proven", steps...)
	name := "wetdock-" + strings.ReplaceAll(strings.TrimPrefix(key, "default/"), "/", "-")
	w.Put("secrets", &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: c.KubeconfigSecret(), Namespace: c.Namespace},
		Data: map[string][]byte{v1.KubeconfigKey: KubeconfigOf(name,
			&clientcmdapi.Cluster{Server: w.URL}, &clientcmdapi.AuthInfo{Token: key})},
	})
	w.Put("clusters", c)
}

// DoneSteps returns the first n steps of a cluster, marked as done.
func DoneSteps(n int) (steps []condition.Step) {
	for _, step := range v1.ClusterSteps()[:n] {
		steps = append(steps, condition.Done(step, "Done", ""))
	}
	return steps
}

// Succeed runs a command that waits for a cluster, and makes that cluster Ready.
func (w *Fixture) Succeed(key string, args ...string) *Run {
	w.t.Helper()
	r := w.Start(args...)
	r.AwaitStderr("waiting for the service")
	w.Advance(key, DoneSteps(5)...)
	return r.Exits(0)
}

// AddCluster stores a Ready cluster with two nodes.
func (w *Fixture) AddCluster(name string) {
	w.Put("clusters", &v1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: name, Generation: 1}, Spec: v1.ClusterSpec{Nodes: 2}})
	w.Advance("default/"+name, DoneSteps(5)...)
}

// JoinedMachine is a joined node of cluster dev that is connected and Ready.
func JoinedMachine(node string) *v1.Machine {
	m := &v1.Machine{Spec: v1.MachineSpec{Cluster: "dev", NodeName: node, Type: v1.MachineJoined, Address: "10.208.4.2"}}
	m.Name = v1.MachineName("dev", node)
	m.Labels = map[string]string{v1.ClusterLabel: "dev"}
	m.Status.Tunnel = &v1.Tunnel{
		ConnectedSince: metav1.NewTime(time.Date(2020, 1, 2, 12, 3, 11, 0, time.Local)),
		RoundTrip:      metav1.Duration{Duration: 1420 * time.Microsecond},
	}
	m.Status.Agent.Version = "0.9.0"
	condition.Set(&m.Status.Conditions, 0, "fine")
	return m
}

// Terminal returns a pseudo-terminal on which a user has typed text.
func Terminal(t *testing.T, typed string) *os.File {
	keyboard := Must(os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0))
	if err := unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0); err != nil {
		t.Fatal(err)
	}
	name := fmt.Sprint("/dev/pts/", Must(unix.IoctlGetUint32(int(keyboard.Fd()), unix.TIOCGPTN)))
	tty := Must(os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0))
	t.Cleanup(func() {
		keyboard.Close()
		tty.Close()
	})
	Must(keyboard.WriteString(typed))
	return tty
}
