//go:build e2e && linux

package e2e

import (
	"fmt"
	"testing"
)

// awaitCAdvisor waits for the series and labels that the usual Prometheus rules match.
func (c *cluster) awaitCAdvisor(t *testing.T, node, pod string) {
	t.Helper()
	labels := fmt.Sprintf(`image="[^"]+",.*namespace="%s",pod="%s"`, c.namespace, pod)
	eventually(t, func() error {
		return printed(c.kubectl.Try("get", "--raw", "/api/v1/nodes/"+node+"/proxy/metrics/cadvisor"),
			`container_cpu_usage_seconds_total\{container="[^"]+",.*`+labels,
			`container_network_receive_bytes_total\{.*`+labels)
	})
}

func TestCAdvisorNamesContainers(t *testing.T) {
	c := dev(t)
	c.start(t, pod("web", "dev-1", helloImage))
	c.awaitCAdvisor(t, "dev-1", "web")
}
