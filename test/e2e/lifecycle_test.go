//go:build e2e && linux

package e2e

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/wetdock/wetdock/test/rig"
)

// noMetricsServer is part of a spec. It saves the test machine's resources for tests that do not use the add-on.
const noMetricsServer = "addons: {metricsServer: {enabled: false}}"

// applyCluster applies a Cluster, and returns a handle on its default namespace once it is Ready. It needs no running service.
func (h *host) applyCluster(t testing.TB, name, spec string) *cluster {
	t.Helper()
	c := &cluster{host: h, name: name, namespace: "default", management: h.Management(t)}
	c.management.WithInput(clusterFile(name, spec)).Run(t, "apply", "--validate=false", "-f", "-")
	c.awaitCondition(t, "Ready")
	c.kubectl = h.Cluster(t, name)
	return c
}

// awaitCondition waits for a condition, written as for kubectl wait.
func (c *cluster) awaitCondition(t testing.TB, condition string) {
	t.Helper()
	c.management.Run(t, "wait", "cluster/"+c.name, "--for=condition="+condition, "--timeout=170s")
}

// exposeWeb creates a load balancer for the pod "web", and returns its URL once the host gets a response from it.
func (c *cluster) exposeWeb(t testing.TB, name string) (url string) {
	t.Helper()
	c.kubectl.Run(t, "create", "-f", c.WriteFile(t, fmt.Sprintf(
		"{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}", name)))
	url = "http://" + c.addressOf(t, name)
	c.awaitWeb(t, url)
	return url
}

func (c *cluster) addressOf(t testing.TB, service string) string {
	t.Helper()
	const path = "jsonpath={.status.loadBalancer.ingress[0].ip}"
	return c.kubectl.Run(t, "wait", "service/"+service, "--for="+path, "--timeout=90s", "-o", path)
}

func (h *host) awaitWeb(t testing.TB, url string) {
	t.Helper()
	eventually(t, func() error { return get(h.net, url, "Hello from web") })
}

// assertClosed checks, without waiting, that a load balancer accepts no connection.
func (h *host) assertClosed(t testing.TB, url string) {
	t.Helper()
	if connect(h.net, strings.TrimPrefix(url, "http://")+":80") == nil {
		t.Errorf("%s is still open", url)
	}
}

// assertNoJoinToken checks the management API's Secrets, and the local machines' directories.
func (c *cluster) assertNoJoinToken(t testing.TB) {
	t.Helper()
	selector := "wetdock.io/cluster-id=" + c.status(t, c.name).Status.ID
	assertEqual(t, "tokens", c.management.Run(t, "get", "secrets", "-A", "-l", selector, "--field-selector=type=wetdock.io/token", "-o",
		"name"), "")
	assertEqual(t, "token files", glob(c.Home.Machines()+"/*/root/var/lib/wetdock/*token*"), nil)
}

// keepServing runs the service as an init system would, and counts how often it was killed. Any other exit fails the test.
func (h *host) keepServing(t *testing.T, wetdock rig.Tool) *atomic.Int64 {
	t.Helper()
	var kills atomic.Int64
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; ; kills.Add(1) {
			cmd := wetdock.Command(ctx, "serve", "--log-to-file")
			out, err := cmd.CombinedOutput()
			if ctx.Err() != nil {
				return
			}
			if cmd.ProcessState == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
				t.Errorf("the service has exited: %v\n%s", err, out)
				return
			}
		}
	}()
	t.Cleanup(func() {
		stop()
		<-done
	})
	h.awaitService(t)
	return &kills
}

// awaitService waits for a request that only the service itself can answer.
func (h *host) awaitService(t testing.TB) {
	t.Helper()
	eventually(t, func() error { return h.Wetdock.Try("gc", "--dry-run").Err })
}

// forceDelete deletes an object and removes its finalizers while the service is suspended.
func (c *cluster) forceDelete(t testing.TB, object string) {
	t.Helper()
	service := c.servicePID(t)
	must(t, syscall.Kill(service, syscall.SIGSTOP))
	defer func() { must(t, syscall.Kill(service, syscall.SIGCONT)) }()
	c.management.Run(t, "delete", object, "--wait=false")
	c.management.Run(t, "patch", object, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
}
