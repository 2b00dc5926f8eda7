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

// lean is part of a spec. It spares the machine an add-on that these tests do not look at.
const lean = "addons: {metricsServer: {enabled: false}}"

// declare applies a Cluster, and returns a view of its default namespace once it is Ready. It needs no running service.
func (h *host) declare(t testing.TB, name, spec string) *cluster {
	t.Helper()
	c := &cluster{host: h, name: name, namespace: "default", management: h.Management(t)}
	c.management.WithInput(clusterFile(name, spec)).Run(t, "apply", "--validate=false", "-f", "-")
	c.becomes(t, "Ready")
	c.kubectl = h.Cluster(t, name)
	return c
}

// becomes waits for a condition, written as for kubectl wait.
func (c *cluster) becomes(t testing.TB, condition string) {
	t.Helper()
	c.management.Run(t, "wait", "cluster/"+c.name, "--for=condition="+condition, "--timeout=170s")
}

// publish puts a load balancer before the pod web, and returns its URL once that answers the host.
func (c *cluster) publish(t testing.TB, name string) (url string) {
	t.Helper()
	c.kubectl.Run(t, "create", "-f", c.WriteFile(t, fmt.Sprintf(
		"{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: LoadBalancer, selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}", name)))
	url = "http://" + c.addressOf(t, name)
	c.answersAt(t, url)
	return url
}

func (c *cluster) addressOf(t testing.TB, service string) string {
	t.Helper()
	const path = "jsonpath={.status.loadBalancer.ingress[0].ip}"
	return c.kubectl.Run(t, "wait", "service/"+service, "--for="+path, "--timeout=90s", "-o", path)
}

func (h *host) answersAt(t testing.TB, url string) {
	t.Helper()
	eventually(t, func() error { return get(h.net, url, "Hello from web") })
}

// isClosed wants a load balancer to be so at once.
func (h *host) isClosed(t testing.TB, url string) {
	t.Helper()
	if connect(h.net, strings.TrimPrefix(url, "http://")+":80") == nil {
		t.Errorf("%s is still open", url)
	}
}

// holdsNoToken looks in the records, and in the local machines' folders.
func (c *cluster) holdsNoToken(t testing.TB) {
	t.Helper()
	selector := "wetdock.io/cluster-id=" + c.status(t, c.name).Status.ID
	same(t, "tokens", c.management.Run(t, "get", "secrets", "-A", "-l", selector, "--field-selector=type=wetdock.io/token", "-o", "name"), "")
	same(t, "token files", glob(c.Home.Machines()+"/*/root/var/lib/wetdock/*token*"), nil)
}

// keepServing runs the service as an init system would, and counts how often it was killed. Any other end fails the test.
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
				t.Errorf("the service has ended: %v\n%s", err, out)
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

// awaitService asks what only the service itself can answer.
func (h *host) awaitService(t testing.TB) {
	t.Helper()
	eventually(t, func() error { return h.Wetdock.Try("gc", "--dry-run").Err })
}

// strip deletes a record so that the service gets no say.
func (c *cluster) strip(t testing.TB, object string) {
	t.Helper()
	service := c.servicePID(t)
	must(t, syscall.Kill(service, syscall.SIGSTOP))
	defer func() { must(t, syscall.Kill(service, syscall.SIGCONT)) }()
	c.management.Run(t, "delete", object, "--wait=false")
	c.management.Run(t, "patch", object, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
}
