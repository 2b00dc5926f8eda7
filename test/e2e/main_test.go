//go:build e2e && linux

// Package e2e tests the built wetdock from outside, with real kubectl, in network namespaces with no route out.
// Most tests share one service and its cluster dev, and leave both as they found them.
package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

func TestMain(m *testing.M) {
	nstest.Isolate()
	flag.StringVar(&rig.Source, "source", "", "a directory with Kubernetes binaries, for the shared service")
	flag.DurationVar(&rig.Timeout, "patience", rig.Timeout, "how long one step may take; raise it for an emulated machine")
	flag.StringVar(&rig.Minor, "minor", rig.Minor, "the minor that must then be the default")
	flag.Parse()
	if rig.Source != "" {
		upShared = append(upShared, "--source", rig.Source)
	}
	code := m.Run()
	for _, cleanup := range slices.Backward(shared.owner.cleanups) {
		cleanup()
	}
	if shared.owner.failed {
		code = 1
	}
	os.Exit(code)
}

// suite owns the fixtures that outlast the test that first needed them. It reports to the running test, and cleans up
// after the last one.
type suite struct {
	testing.TB
	cleanups []func()
	failed   bool
}

func (s *suite) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }
func (s *suite) Failed() bool     { return s.failed }
func (s *suite) Log(args ...any)  { fmt.Println(args...) }

func (s *suite) Errorf(format string, args ...any) {
	s.failed = true
	fmt.Printf(format+"\n", args...)
}

var shared struct {
	owner suite
	host  *host
	up    rig.Result // of the first wetdock up
	ready bool
}

// upShared starts the shared service so that other hosts can reach it.
var upShared = []string{"up", "--listen", "0.0.0.0:7443", "--advertise", frontDoor}

// otherKubeconfig is in the shared kubeconfig before wetdock first writes there.
const otherKubeconfig = `apiVersion: v1
kind: Config
current-context: work
clusters: [{name: work, cluster: {server: "https://work.example.test"}}]
users: [{name: work, user: {token: keep-me}}]
contexts: [{name: work, context: {cluster: work, user: work, namespace: shop}}]
`

// sharedHost returns the test's own network namespace, with the service and the cluster dev running on it.
func sharedHost(t *testing.T) *host {
	t.Helper()
	shared.owner.TB = t
	if shared.host == nil {
		h := newHost(&shared.owner, nstest.Self(&shared.owner))
		shared.host = h
		must(t, os.WriteFile(h.Kubeconfig, []byte(otherKubeconfig), 0o600))
		shared.up = h.Wetdock.Try(upShared...)
		if shared.up.Err != nil {
			t.Fatalf("%v\n%s", shared.up.Err, h.Describe())
		}
		h.loadBusybox(t, "dev")
		shared.ready = true
	}
	if !shared.ready {
		t.Fatal("the shared cluster did not start; see the first failure")
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(shared.host.Describe())
		}
	})
	return shared.host
}

// dev returns a new namespace of the shared cluster.
func dev(t *testing.T) *cluster {
	t.Helper()
	return sharedHost(t).newNamespace(t, "dev")
}

// longTest skips a test unless -whole is set, as it is by the named make target.
func longTest(t *testing.T, target string) {
	t.Helper()
	if !*whole {
		t.Skipf("too long for make test; make %s runs it", target)
	}
}
