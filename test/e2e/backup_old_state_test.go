//go:build e2e && linux

package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

// TestRestoreAcrossChanges restores a backup from before an upgrade and a rotation, into a cluster whose etcd no longer starts.
func TestRestoreAcrossChanges(t *testing.T) {
	longTest(t, "test-backup")
	t.Parallel()
	h := newHost(t, nstest.NewHost(t))
	h.Wetdock.WithInput(clusterFile("aged", `{version: "1.33", nodes: 1, `+noMetricsServer+"}")).Run(t, "up", "-f", "-")
	c := h.defaultNamespace(t, "aged")
	c.createSampleObjects(t)
	before, retired, token, ca := objectsOf(t, c.kubectl), c.kubectl, c.serviceAccountToken(t), c.caCertificate(t)
	keys := c.management.With("get", "secret", "-n", v1.SystemNamespace, "keys-"+c.status(t, "aged").Status.ID, "-o",
		`go-template={{index .data "keys.json" | base64decode}}`)

	h.Wetdock.Run(t, "cluster", "upgrade", "aged", "--version", "1.34")
	backup := c.management.Run(t, "get", "backups", "-o", `jsonpath={.items[?(@.spec.reason=="Upgrade")].metadata.name}`)
	h.Wetdock.Run(t, "cluster", "rotate", "aged", "--now")
	must(t, succeeded(h.Wetdock.Try("backup", "list"), `aged-after-rotation-\w+ +aged +rotation .* stored`))
	c = h.defaultNamespace(t, "aged")
	c.changeSampleObjects(t)
	rotated := keys.Run(t)
	etcd := programPID(t, c.planeDir(t), "etcd")
	must(t, os.Remove(filepath.Join(c.planeDir(t), "data/etcd/member/snap/db")))
	must(t, os.WriteFile(filepath.Join(c.planeDir(t), "data/etcd/member/snap/db"), []byte(strings.Repeat("damage", 1<<14)), 0o666))
	process, err := os.FindProcess(etcd)
	must(t, err)
	must(t, process.Kill())
	c.awaitCondition(t, "Ready=false")

	must(t, succeeded(h.Wetdock.Try("backup", "restore", backup, "--yes"), "is restored"))
	c.awaitOperationSuccess(t, v1.OperationRestore)
	h.awaitReady(t, "aged")
	awaitObjects(t, c.kubectl, before, clusterSpecificObjects...)
	now := c.status(t, "aged")
	assertMatches(t, now.Spec.Version, `^1\.33`)
	assertMatches(t, rig.Get[struct{ ServerVersion struct{ GitVersion string } }](t, c.kubectl, "version").ServerVersion.GitVersion,
		`^v1\.33`)
	eventually(t, func() error { return matches(c.field(t, "node/aged-1", ".status.nodeInfo.kubeletVersion"), `^v1\.33`) })
	c.startPods(t, pod("web", "aged-1", helloImage))
	assertEqual(t, "the latest operation", c.status(t, "aged").Status.Operations[0].Type, v1.OperationRestore)

	if keys.Run(t) != rotated {
		t.Error("the restore has changed the cluster's keys")
	}
	assertFails(t, retired.Try("get", "nodes"))
	assertEqual(t, "whether the retired token and its successor are accepted",
		[]bool{c.acceptsToken(t, token), c.acceptsToken(t, c.serviceAccountToken(t))}, []bool{false, true})
	eventually(t, func() error {
		trusted := c.kubectl.Run(t, "get", "configmaps", "-A", "-o", "jsonpath={.items[*].data}")
		if strings.Contains(trusted, strings.Split(ca, "\n")[2]) {
			return errors.New("a ConfigMap still holds the retired CA")
		}
		return nil
	})

	t.Run("a stopped cluster", func(t *testing.T) {
		c.changeSampleObjects(t)
		h.Wetdock.Run(t, "cluster", "stop", "aged")
		must(t, succeeded(h.Wetdock.Try("backup", "create", "aged"), "is stored"))
		h.Wetdock.Run(t, "backup", "restore", backup, "--yes")
		h.Wetdock.Run(t, "backup", "verify", c.lastOperation(t).Restore.PriorBackup)
		assertEqual(t, "stopped", c.status(t, "aged").Status.Stopped, true)
		h.Wetdock.Run(t, "cluster", "start", "aged")
		awaitObjects(t, c.kubectl, before, clusterSpecificObjects...)
	})
}
