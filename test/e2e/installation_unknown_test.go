//go:build e2e && linux

package e2e

import (
	"testing"

	"github.com/wetdock/wetdock/internal/installation"
)

// awaitReadyEverywhere waits until Ready has this status on all objects of these kinds. It queries the host cluster, so
// it needs no running service.
func (i *installed) awaitReadyEverywhere(t *testing.T, status string, kinds ...string) {
	t.Helper()
	const eachReady = `jsonpath={range .items[*]}{.status.conditions[?(@.type=="Ready")].status},{end}`
	for _, kind := range kinds {
		eventually(t, func() error {
			return succeeded(i.hostCluster.Kubectl.Try("get", kind+".wetdock.io", "-A", "-o", eachReady), `^(`+status+`,)+\s*$`)
		})
	}
}

// testReadyUnknownWithoutService needs a cluster with a machine and a load balancer, all Ready.
func (i *installed) testReadyUnknownWithoutService(t *testing.T) {
	kinds := []string{"clusters", "machines", "loadbalancers"}
	i.awaitReadyEverywhere(t, "True", kinds...)
	system := i.hostCluster.Kubectl.With("-n", installation.Namespace)
	system.Run(t, "scale", "deployment/wetdock-service", "--replicas=0")
	defer func() {
		system.Run(t, "scale", "deployment/wetdock-service", "--replicas=2")
		system.Run(t, "rollout", "status", "deployment/wetdock-service", "--timeout=2m")
		i.awaitReadyEverywhere(t, "True", kinds...)
		eventually(t, func() error { return i.Wetdock.Try("gc", "--dry-run").Err })
	}()
	i.awaitReadyEverywhere(t, "Unknown", kinds...)
}
