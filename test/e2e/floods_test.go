//go:build e2e && linux

package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestNeighbourOfAFloodWorks(t *testing.T) {
	longTest(t, "test-walls")
	c := dev(t)
	c.startPods(t, pod("shell", "dev-1", busyboxImage))
	session, door := c.startExecSession(t, "shell"), programPID(t, c.Home.FrontDoor(), "frontdoor")
	c.deleteAfter(t, "loud")
	loud := c.applyCluster(t, "loud", "{nodes: 1, etcd: {quota: 16Mi}, addons: {metricsServer: {enabled: false}, dns: {enabled: false}}}")
	// Both tenants connect from one address, so that no per-source limit can distinguish them.
	neighbour := c.Neighbour(t, "dev", c.internet)
	defer c.kubectl.Run(t, "delete", "configmap/neighbour", "--namespace=default")

	for _, flood := range c.Floods(t, "loud") {
		t.Run(flood.Name, func(t *testing.T) {
			stop := flood.Start(t, c.internet)
			if flood.BodySize > 0 {
				eventually(t, func() error {
					return hasCondition(c.status(t, loud.name).Status.Conditions, v1.ConditionReady, metav1.ConditionFalse, "quota of 16 MiB")
				})
			}
			// Nothing here is retried.
			for range 20 {
				must(t, errors.Join(neighbour.Read(), neighbour.Write(), neighbour.Connect()))
			}
			session.roundTrip(t, "amid a flood of the "+flood.Name)
			must(t, succeeded(c.exec("shell", "echo new"), "new"))
			must(t, hasCondition(c.status(t, "dev").Status.Conditions, v1.ConditionReady, metav1.ConditionTrue))
			assertMemoryAtMost(t, "the front door", door, 128)
			t.Logf("the flood had %d answers", stop())
		})
	}
	assertEqual(t, "the front door's process", programPID(t, c.Home.FrontDoor(), "frontdoor"), door)
}

func TestOneClusterCannotFillTheService(t *testing.T) {
	longTest(t, "test-walls")
	other := dev(t)
	other.deleteAfter(t, "heavy")
	c := other.applyCluster(t, "heavy", "{}")
	var services strings.Builder
	for i := range 300 {
		fmt.Fprintf(&services, `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s%d", "labels": {"is": "ballast"}, "annotations": {"x": %q}}, "spec": {"clusterIP": "None"}}`,
			i, strings.Repeat("x", 250_000))
	}
	c.kubectl.WithInput(services.String()).Run(t, "create", "-f", "-")
	eventually(t, func() error {
		return hasCondition(c.status(t, c.name).Status.Conditions, v1.ConditionReady, metav1.ConditionFalse, "more than 64 MiB.*delete some")
	})
	other.awaitCondition(t, "Ready")
	c.kubectl.Run(t, "delete", "--raw", "/api/v1/namespaces/default/services?labelSelector=is%3Dballast")
	c.awaitCondition(t, "Ready")
}
