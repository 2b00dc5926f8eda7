//go:build e2e && linux

package e2e

import (
	"path/filepath"
	"testing"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/test/rig"
)

const guardedWorkloads = `
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {type: LoadBalancer, ports: [{port: 5432}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: invoices}
spec:
  schedule: "@yearly"
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: send, image: wetdock.local/hello:1}]}}}}`

// TestDefaultBackups follows a cluster for which nobody sets up backups.
func TestDefaultBackups(t *testing.T) {
	longTest(t, "test-defaults")
	h := newHost(t, nstest.NewHost(t))
	h.Wetdock.WithInput(clusterFile("shop", "{"+noMetricsServer+"}")).Run(t, "up", "-f", "-")
	c := h.defaultNamespace(t, "shop")
	h.Wetdock.Run(t, "lb", "default", "internal")
	h.Wetdock.Run(t, "firewall", "allow", "--cluster", "shop", "--from", "192.0.2.0/24", "--name", "office")
	c.apply(t, "%s", guardedWorkloads)
	c.addressOf(t, "db")
	h.Wetdock.Run(t, "lb", "default", "external")

	assertGuarded := func(t *testing.T, name, suspended string) {
		t.Helper()
		restored := h.defaultNamespace(t, name)
		restored.addressOf(t, "db")
		lb := rig.Get[struct{ Items []v1.LoadBalancer }](t, h.Wetdock, "lb", "list", name).Items[0]
		assertEqual(t, "the exposure", lb.Spec.Type, v1.Internal)
		assertEqual(t, "who is admitted", lb.Status.Live.Access[0].Sources, []string{"192.0.2.0/24"})
		assertEqual(t, "whether the CronJob is suspended", restored.field(t, "cronjob/invoices", ".spec.suspend"), suspended)
	}
	lastOf := func(t *testing.T, name string) string { return name + "-last-" + h.status(t, name).Status.ID }
	const daily = "shop-20200101-000000"

	t.Run("daily, and the management data after a change", func(t *testing.T) {
		must(t, succeeded(h.Wetdock.Try("backup", "schedule", "shop"), `"\d+ \d+ \* \* \*".* 7 kept`))
		must(t, succeeded(h.Wetdock.Try("backup", "schedule", "--management"), `"\d+ \* \* \* \*".* 24 kept`))
		c.triggerScheduledBackup(t, 1)
		eventually(t, func() error {
			return succeeded(h.Wetdock.Try("backup", "list", "--management"), `management +change +1\..* stored`)
		})
	})

	t.Run("before a restore", func(t *testing.T) {
		c.kubectl.Run(t, "create", "configmap", "new")
		h.Wetdock.Run(t, "project", "set", "default", "--backup-space", "1Ki")
		assertFails(t, h.Wetdock.Try("backup", "restore", daily, "--yes"), "cannot be backed up first.*quota.*--ignore backup")
		h.Wetdock.Run(t, "project", "set", "default", "--backup-space", "unset")
		h.Wetdock.Run(t, "firewall", "remove", "office")
		assertMatches(t, h.Wetdock.Try("backup", "restore", daily, "--yes").Stderr, "are in backup shop-before-restore-")
		assertFails(t, c.kubectl.Try("get", "configmap/new"), "NotFound")
		assertGuarded(t, "shop", "false")
	})

	t.Run("a copy", func(t *testing.T) {
		restoreResult := h.Wetdock.Try("backup", "restore", daily, "--as", "copy")
		must(t, restoreResult.Err)
		assertMatches(t, restoreResult.Stderr, `CronJobs \(1\) are suspended`)
		assertGuarded(t, "copy", "true")
		last := lastOf(t, "copy")
		h.Wetdock.Run(t, "cluster", "delete", "copy", "--yes", "--force")
		assertFails(t, c.management.Try("get", "backup", last), "NotFound")
	})

	t.Run("the deletion of a stopped cluster, by a client that deletes what it owns first", func(t *testing.T) {
		h.Wetdock.Run(t, "backup", "restore", c.lastOperation(t).Restore.PriorBackup, "--yes")
		c.kubectl.Run(t, "get", "configmap/new")
		h.Wetdock.Run(t, "cluster", "stop", "shop")
		c.triggerScheduledBackup(t, 2)
		h.Wetdock.Run(t, "backup", "verify", "shop-20200102-000000")
		h.Wetdock.Run(t, "project", "set", "default", "--backup-space", "1Ki")
		last := lastOf(t, "shop")
		c.management.Run(t, "delete", "cluster/shop", "--cascade=foreground")
		for _, name := range []string{last, daily} {
			h.Wetdock.Run(t, "backup", "verify", name)
			expires := rig.Get[v1.Backup](t, c.management, "get", "backup", name).Status.Expires
			assertEqual(t, "how long "+name+" is kept", time.Until(expires.Time).Round(time.Hour), 7*24*time.Hour)
		}
		h.Wetdock.Run(t, "backup", "restore", last)
		h.defaultNamespace(t, "shop").kubectl.Run(t, "get", "configmap/new")
		assertGuarded(t, "shop", "false")
	})

	t.Run("the deletion of a hung cluster, while the store is not mounted", func(t *testing.T) {
		h.Wetdock.Run(t, "project", "set", "default", "--backup-space", "unset")
		nas := filepath.Join(h.Dir, "nas")
		h.sh(t, "mkdir %[1]s; mount -t tmpfs nas %[1]s", nas)
		h.Wetdock.Run(t, "backup", "store", nas)
		h.sh(t, "umount -l %s", nas)
		assertFails(t, h.Wetdock.Try("backup", "create", "shop"), "is unreachable.*mount it")

		last := lastOf(t, "shop")
		suspend(t, h.defaultNamespace(t, "shop").pidOf(t, "etcd"))
		assertMatches(t, h.Wetdock.Try("cluster", "delete", "shop", "--yes").Stderr, "can be restored until .*backup restore "+last)
		h.Wetdock.Run(t, "backup", "verify", last)
		assertEqual(t, "what is in the mount point", entries(t, nas), nil)
		h.Wetdock.Run(t, "backup", "store", "default")
	})

	t.Run("a last backup does not hold up its project's deletion", func(t *testing.T) {
		h.Wetdock.Run(t, "project", "create", "brief")
		brief := h.Wetdock.With("--project", "brief")
		brief.Run(t, "cluster", "create", "one")
		brief.Run(t, "cluster", "delete", "one", "--yes")
		must(t, succeeded(brief.Try("backup", "list"), `deletion .* stored until 2`))
		deleted := h.Wetdock.Try("project", "delete", "brief")
		must(t, deleted.Err)
		assertMatches(t, deleted.Stderr, "deletes project brief, with its 1 backup")
		assertEqual(t, "its files", glob(h.Home.Backups()+"/brief/*"), nil)
	})
}
