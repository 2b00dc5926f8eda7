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
	c.start(t, pod("shell", "dev-1", busyboxImage))
	talk, door := c.converse(t, "shell"), programPID(t, c.Home.FrontDoor(), "frontdoor")
	c.deleteAfter(t, "loud")
	loud := c.declare(t, "loud", "{nodes: 1, etcd: {quota: 16Mi}, addons: {metricsServer: {enabled: false}, dns: {enabled: false}}}")
	// Both tenants call from one address, so that no limit on a source can tell them apart.
	neighbour := c.Neighbour(t, "dev", c.internet)
	defer c.kubectl.Run(t, "delete", "configmap/neighbour", "--namespace=default")

	for _, flood := range c.Floods(t, "loud") {
		t.Run(flood.Name, func(t *testing.T) {
			stop := flood.Start(t, c.internet)
			if flood.Ballast > 0 {
				eventually(t, func() error {
					return hasCondition(c.status(t, loud.name).Status.Conditions, v1.ConditionReady, metav1.ConditionFalse, "quota of 16 MiB")
				})
			}
			// Nothing here is tried twice.
			for range 20 {
				must(t, errors.Join(neighbour.Read(), neighbour.Write(), neighbour.Connect()))
			}
			talk.say(t, "amid a flood of the "+flood.Name)
			must(t, printed(c.exec("shell", "echo new"), "new"))
			must(t, hasCondition(c.status(t, "dev").Status.Conditions, v1.ConditionReady, metav1.ConditionTrue))
			usesAtMost(t, "the front door", door, 128)
			t.Logf("the flood had %d answers", stop())
		})
	}
	same(t, "the front door's process", programPID(t, c.Home.FrontDoor(), "frontdoor"), door)
}

func TestOneClusterCannotFillTheService(t *testing.T) {
	longTest(t, "test-walls")
	other := dev(t)
	other.deleteAfter(t, "heavy")
	c := other.declare(t, "heavy", "{}")
	var services strings.Builder
	for i := range 300 {
		fmt.Fprintf(&services, `{"apiVersion": "v1", "kind": "Service", "metadata": {"name": "s%d", "labels": {"is": "ballast"}, "annotations": {"x": %q}}, "spec": {"clusterIP": "None"}}`,
			i, strings.Repeat("x", 250_000))
	}
	c.kubectl.WithInput(services.String()).Run(t, "create", "-f", "-")
	eventually(t, func() error {
		return hasCondition(c.status(t, c.name).Status.Conditions, v1.ConditionReady, metav1.ConditionFalse, "more than 64 MiB.*delete some")
	})
	other.becomes(t, "Ready")
	c.kubectl.Run(t, "delete", "--raw", "/api/v1/namespaces/default/services?labelSelector=is%3Dballast")
	c.becomes(t, "Ready")
}
