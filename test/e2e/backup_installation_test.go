//go:build e2e && linux

package e2e

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/installation"
)

func TestInstallationRestoresItsManagementData(t *testing.T) {
	c := emptyHostCluster(t)
	i := startInstallation(t, c)
	i.Wetdock.Run(t, "project", "create", "shop", "--clusters", "2")
	i.Wetdock.Run(t, "project", "grant", "shop", "ann", "--role", "admin")
	shop := c.Kubectl.With("-n", "shop")
	shop.Run(t, "create", "secret", "generic", "pull-hub", "--from-literal=username=ann")
	i.Wetdock.Run(t, "backup", "schedule", "--management", "0 3 * * *")
	key := i.WriteFile(t, i.Wetdock.Run(t, "backup", "key"))
	must(t, succeeded(i.Wetdock.Try("backup", "create", "--management", "--name", "records"), "is stored"))
	i.Wetdock.Run(t, "project", "delete", "shop", "--yes")
	eventually(t, func() error { return failed(c.Kubectl.Try("get", "namespace/shop"), "not found") })

	must(t, succeeded(i.Wetdock.Try("backup", "move", "default", "--from", "records", "--key", key, "--management-kubeconfig", c.Kubeconfig,
		"--yes"), "has moved"))
	eventually(t, func() error { return succeeded(i.Wetdock.Try("project", "show", "shop"), `ann +admin`) })
	assertEqual(t, "the Secret", shop.Run(t, "get", "secret/pull-hub", "-o", "go-template={{base64decode .data.username}}"), "ann")
	must(t, succeeded(i.Wetdock.Try("backup", "schedule", "--management"), `0 3 \* \* \*`))
	c.Kubectl.Run(t, "wait", "backup/records", "-n", installation.Namespace, "--for=condition="+v1.ConditionReady)
}
