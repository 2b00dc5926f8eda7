//go:build e2e && linux

package e2e

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// outpost is a cluster with one joined machine, on which the pod web runs behind a load balancer.
type outpost struct {
	*cluster
	computer *computer
	url      string
}

// newOutpost creates one with the flags. It needs no local machine, so either runner can have it.
func (h *host) newOutpost(t *testing.T, name string, flags ...string) *outpost {
	t.Helper()
	management := h.Management(t)
	o := &outpost{computer: h.newOffice(t, 9).newComputer(t, "ann", "192.168.1.10")}
	t.Cleanup(func() { management.Run(t, "delete", "removals", "--all") }) // The computer may be gone before it can obey.
	h.create(t, name, flags...)
	o.cluster = h.view(t, name)
	management.Run(t, "patch", "cluster", name, "--type=merge", "-p", "spec: {joinedNodes: 1, "+lean+"}")
	o.computer.join(t, h.Wetdock.Run(t, "node", "token", name))
	h.awaitReady(t, name)
	o.start(t, pod("web", "ann", helloImage))
	o.url = o.publish(t, "web")
	return o
}

// works waits until exec and the load balancer do.
func (o *outpost) works(t testing.TB) {
	t.Helper()
	eventually(t, func() error { return printed(o.kubectl.Try("exec", "web", "--", "hello"), "Hello") })
	o.answersAt(t, o.url)
}

// journey is a cluster's life, and is the same for both runners. meanwhile is called while the cluster has all its parts.
func journey(t *testing.T, h *host, meanwhile func(*outpost)) {
	o := h.newOutpost(t, "trip")
	must(t, printed(o.kubectl.Try("exec", "web", "--", "hello"), "Hello"))
	must(t, printed(h.Wetdock.Try("lb", "list", "trip"), `default/web +external .* 1/1`))
	must(t, printed(h.Wetdock.Try("cluster", "logs", "trip", "kube-apiserver"), `Serving securely`))
	meanwhile(o)

	o.kubectl.Run(t, "create", "secret", "generic", "kept", "--from-literal=word=sesame")
	must(t, printed(h.Wetdock.Try("backup", "create", "trip", "--name", "midway"), "Backup midway is stored"))
	o.kubectl.Run(t, "delete", "secret", "kept")
	o.kubectl.Run(t, "create", "configmap", "later")
	h.Wetdock.Run(t, "backup", "restore", "midway", "--yes")
	o.awaitOutcome(t, v1.OperationRestore)
	same(t, "the Secret", o.kubectl.Run(t, "get", "secret/kept", "-o", "go-template={{base64decode .data.word}}"), "sesame")
	refused(t, o.kubectl.Try("get", "configmap/later"), "NotFound")
	o.works(t)

	h.Wetdock.Run(t, "backup", "delete", "midway", "--yes")
	h.Wetdock.Run(t, "cluster", "delete", "trip", "--yes")
	h.isClosed(t, o.url)
	refused(t, h.Wetdock.Try("cluster", "status", "trip"), "trip")
	eventually(t, func() error { return printed(o.management.Try("get", "removals", "-o", "name"), `^$`) })
}

func TestJourneyOnProcesses(t *testing.T) {
	journey(t, sharedHost(t), func(*outpost) {})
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
	i.create(t, "other", "--no-wait")
	journey(t, i.host, func(o *outpost) {
		traces = []string{i.status(t, "trip").Status.ID, i.status(t, "other").Status.ID, o.addressOf(t, "web")}
		i.holdsAll(t, before, traces)
		t.Run("a plane is walled off", func(t *testing.T) { i.wallsOff(t, "trip", "other") })
		i.Wetdock.Run(t, "cluster", "delete", "other", "--yes")

		t.Run("local machines are refused", func(t *testing.T) {
			const says = `(?i)local (nodes|machines).*join`
			refused(t, i.Wetdock.Try("cluster", "create", "local", "--nodes", "1"), says)
			refused(t, i.Wetdock.Try("cluster", "scale", "trip", "--nodes", "1"), says)
		})
		t.Run("uninstalling is refused", func(t *testing.T) {
			refused(t, i.Wetdock.Try("uninstall", "--management-kubeconfig", i.hostCluster.Kubeconfig, "--yes"), "trip")
		})
	})
	i.holdsNothingMore(t, before, traces)
}
