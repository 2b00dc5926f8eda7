//go:build e2e && linux

package e2e

import "testing"

// startOperation starts an operation. The service may die between storing the operation and responding, so only the
// Cluster's status shows whether it has started.
func (h *crashHost) startOperation(t *testing.T, args ...string) {
	t.Helper()
	before := h.c.lastOperation(t).Serial
	eventually(t, func() error {
		if h.c.lastOperation(t).Serial != before {
			return nil
		}
		return h.Wetdock.Try(append(args, "--no-wait")...).Err
	})
}

func (h *crashHost) upgrade(t *testing.T) {
	h.c.awaitCondition(t, "Ready")
	h.startOperation(t, "cluster", "upgrade", "dev", "--version", "1.34")
	h.c.awaitOperation(t, `\|(Succeeded|Failed|Halted)\|`)
	op := h.c.lastOperation(t)
	assertMatches(t, string(op.Outcome)+": "+op.Message, `^Succeeded: the backup from before is \S+$`)
	h.awaitReady(t, "dev")
	assertMatches(t, h.c.kubelets(t), `^dev-1 +v1\.34\S+ +<none>$`)
	assertEqual(t, "backups", h.c.management.Run(t, "get", "backups", "-o", "name"), "backup.wetdock.io/"+op.Upgrade.Backup)
	h.c.management.Run(t, "delete", "backup", op.Upgrade.Backup)
}

func (h *crashHost) stopAndStart(t *testing.T) {
	id := h.status(t, "dev").Status.ID
	h.startOperation(t, "cluster", "stop", "dev")
	h.c.awaitOperation(t, `^stop\|.*\|Succeeded`)
	eventually(t, func() error { return checkUnchanged(nil, cgroupsNamed(id, h.c.machine(t, "dev-1").Spec.ID)) })
	h.c.management.Run(t, "patch", "cluster/dev", "--type=merge", "-p", "spec: {stopped: false}")
	h.c.awaitOperation(t, `^start\|.* with kubectl-patch\|Succeeded`)
	h.awaitReady(t, "dev")
	h.assertNodes(t, "node/dev-1")
}
