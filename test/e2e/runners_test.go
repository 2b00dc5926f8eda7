//go:build e2e && linux

package e2e

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// joinedCluster is a cluster with one joined machine, on which the pod web runs behind a load balancer.
type joinedCluster struct {
	*cluster
	computer *computer
	url      string
}

// newJoinedCluster creates the cluster with the given flags. It needs no local machine, so it works with either runner.
func (h *host) newJoinedCluster(t *testing.T, name string, flags ...string) *joinedCluster {
	t.Helper()
	management := h.Management(t)
	o := &joinedCluster{computer: h.newOffice(t, 9).newComputer(t, "ann", "192.168.1.10")}
	t.Cleanup(func() { management.Run(t, "delete", "removals", "--all") }) // The computer may be gone before it can act on its Removal.
	h.createCluster(t, name, flags...)
	o.cluster = h.defaultNamespace(t, name)
	management.Run(t, "patch", "cluster", name, "--type=merge", "-p", "spec: {joinedNodes: 1, "+noMetricsServer+"}")
	o.computer.join(t, h.Wetdock.Run(t, "node", "token", name))
	h.awaitReady(t, name)
	o.startPods(t, pod("web", "ann", helloImage))
	o.url = o.exposeWeb(t, "web")
	return o
}

// awaitWorking waits until exec and the load balancer work.
func (o *joinedCluster) awaitWorking(t testing.TB) {
	t.Helper()
	eventually(t, func() error { return succeeded(o.kubectl.Try("exec", "web", "--", "hello"), "Hello") })
	o.awaitWeb(t, o.url)
}

// journey runs a cluster's lifecycle, which is the same for both runners. meanwhile is called while the cluster has all
// its parts.
func journey(t *testing.T, h *host, meanwhile func(*joinedCluster)) {
	o := h.newJoinedCluster(t, "trip")
	must(t, succeeded(o.kubectl.Try("exec", "web", "--", "hello"), "Hello"))
	must(t, succeeded(h.Wetdock.Try("lb", "list", "trip"), `default/web +external .* 1/1`))
	must(t, succeeded(h.Wetdock.Try("cluster", "logs", "trip", "kube-apiserver"), `Serving securely`))
	meanwhile(o)

	o.kubectl.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=sesame")
	must(t, succeeded(h.Wetdock.Try("backup", "create", "trip", "--name", "midway"), "Backup midway is stored"))
	o.kubectl.Run(t, "delete", "secret", "kept")
	o.kubectl.Run(t, "create", "configmap", "later")
	h.Wetdock.Run(t, "backup", "restore", "midway", "--yes")
	o.awaitOperationSuccess(t, v1.OperationRestore)
	assertEqual(t, "the Secret", o.kubectl.Run(t, "get", "secret/kept", "-o", "go-template={{base64decode .data.word}}"), "sesame")
	assertFails(t, o.kubectl.Try("get", "configmap/later"), "NotFound")
	o.awaitWorking(t)

	h.Wetdock.Run(t, "backup", "delete", "midway", "--yes")
	h.Wetdock.Run(t, "cluster", "delete", "trip", "--yes")
	h.assertClosed(t, o.url)
	assertFails(t, h.Wetdock.Try("cluster", "status", "trip"), "trip")
	eventually(t, func() error { return succeeded(o.management.Try("get", "removals", "-o", "name"), `^$`) })
}

func TestJourneyOnProcesses(t *testing.T) {
	journey(t, sharedHost(t), func(*joinedCluster) {})
}

func TestJourneyOnPods(t *testing.T) {
	var i *installed
	if *whole {
		i = sharedInstallation(t)
	} else {
		t.Parallel()
		i = startInstallation(t, newHostCluster(t))
	}
	before := i.contents(t)
	var traces []string
	i.createCluster(t, "other", "--no-wait")
	journey(t, i.host, func(o *joinedCluster) {
		traces = []string{i.status(t, "trip").Status.ID, i.status(t, "other").Status.ID, o.addressOf(t, "web")}
		i.assertClusterListed(t, before, traces)
		t.Run("a plane is walled off", func(t *testing.T) { i.assertPlaneIsolated(t, "trip", "other") })
		i.Wetdock.Run(t, "cluster", "delete", "other", "--yes")

		t.Run("local machines are refused", func(t *testing.T) {
			const wantStderr = `(?i)local (nodes|machines).*join`
			assertFails(t, i.Wetdock.Try("cluster", "create", "local", "--nodes", "1"), wantStderr)
			assertFails(t, i.Wetdock.Try("cluster", "scale", "trip", "--nodes", "1"), wantStderr)
		})
		t.Run("uninstalling is refused", func(t *testing.T) {
			assertFails(t, i.Wetdock.Try("uninstall", "--management-kubeconfig", i.hostCluster.Kubeconfig, "--yes"), "trip")
		})
	})
	i.awaitNoLeftovers(t, before, traces)
}
