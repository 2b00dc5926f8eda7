//go:build e2e && linux

package e2e

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/test/rig"
)

// reachedFrom lists the addresses to which a pod of the host cluster can connect. It connects from an ephemeral container.
func (i *installed) reachedFrom(t testing.TB, p corev1.Pod, addrs ...string) []string {
	t.Helper()
	probe, kubectl := "probe-"+randomid.New(), i.hostCluster.Kubectl.With("-n", p.Namespace)
	kubectl.Run(t, "debug", p.Name, "--profile=restricted", "--image", busyboxImage, "--container", probe, "--", "sleep", "60")
	inside := &cluster{kubectl: kubectl.With("--container=" + probe)}
	eventually(t, func() error { return inside.exec(p.Name, "true").Err })
	return slices.Sorted(slices.Values(inside.reachable(t, p.Name, addrs...)))
}

// assertPlaneIsolated checks that a cluster's plane cannot reach any of the targets that the service can.
func (i *installed) assertPlaneIsolated(t *testing.T, name, other string) {
	i.awaitReady(t, other)
	lanServer := rig.LANAddress + ":8080"
	countConnections(t, rig.NetworkOf(t, i.net.PID).Listen(lanServer))
	neighbour := i.members(t, other)[0].Status.PodIP
	targets := []string{
		i.outerCluster.field(t, "service/kubernetes", ".spec.clusterIP") + ":443", lanServer,
		fmt.Sprint(neighbour, ":", installation.DoorPort), fmt.Sprint(neighbour, ":", installation.ControlPort),
	}
	slices.Sort(targets)
	assertEqual(t, "what the service reaches", i.reachedFrom(t, i.leader(t), targets...), targets)

	own := fmt.Sprint("127.0.0.1:", installation.HealthPort)
	assertEqual(t, "what the plane reaches", i.reachedFrom(t, i.members(t, name)[0], append(targets, own)...), []string{own})
}
