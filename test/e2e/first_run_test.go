//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// These are the steps of make up, in a checkout that has yet to build metrics-server.
func TestFirstRunIsReadyBeforeMetricsServerIsBuilt(t *testing.T) {
	longTest(t, "test-slow")
	h := newHost(t, nstest.NewHost(t))
	checkout, cache := filepath.Join(h.Dir, "checkout"), filepath.Join(h.Dir, "cache")
	h.Env.Run(t, "sh", "-ec", `mkdir -p "$1/.tools" "$2"; cp -r "$3/bin" "$3/libexec" "$1"; cp "$3/.tools/programs" "$1/.tools"
		mv "$1/libexec/wetdock/metrics-server" "$1"; ln -s "$4/kubernetes" "$2"`, "sh", checkout, cache, rig.Checkout(t), rig.ServiceCache())
	env := h.Env.WithEnv("WETDOCK_CACHE=" + cache)
	h.Wetdock = env.With(checkout + "/bin/wetdock")
	up := h.Wetdock.Try("up", "--nodes", "1")
	must(t, up.Err)
	assertMatches(t, up.Stderr, "metrics-server is not built yet")
	c := h.defaultNamespace(t, "dev")
	c.startPods(t, pod("web", "dev-1", helloImage))
	assertFails(t, c.kubectl.Try("get", "deployment/metrics-server", "--namespace=kube-system"), "NotFound")
	before := c.allContainers(t)

	env.Run(t, "mv", checkout+"/metrics-server", checkout+"/libexec/wetdock")
	env.Run(t, checkout+"/.tools/programs", "install", runtime.GOARCH, checkout+"/libexec/wetdock")
	env.Run(t, checkout+"/.tools/programs", "share")
	c.kubectl.Run(t, "wait", "--for=create", "apiservice/v1beta1.metrics.k8s.io", "--timeout=3m")
	eventually(t, func() error { return succeeded(c.kubectl.Try("top", "nodes"), `dev-1 +\d+m`) })
	assertEqual(t, "the other containers", slices.DeleteFunc(c.allContainers(t), func(c string) bool {
		return strings.HasPrefix(c, "metrics-server")
	}), before)
}
