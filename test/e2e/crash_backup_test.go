//go:build e2e && linux

package e2e

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

// backUp triggers two scheduled backups, so that retention deletes the first.
func (h *crashHost) backUp(t *testing.T) {
	h.c.kubectl.Run(t, "create", "secret", "generic", "saved", "--from-literal=word=sesame")
	h.c.management.Run(t, "patch", "cluster", "dev", "--type=merge", "-p", `{"spec": {"backups": {"schedule": "@yearly", "keep": 1}}}`)
	h.c.triggerScheduledBackup(t, 1)
	h.c.triggerScheduledBackup(t, 2)
	eventually(t, func() error {
		return matches(h.c.management.Run(t, "get", "backups", "-o", `jsonpath={.items[?(@.spec.reason=="Schedule")].metadata.name}`),
			"^"+crashBackup+"$")
	})
	assertEqual(t, "the number of their files", len(glob(h.Home.Backups()+"/default/dev-2020*")), 1)
}

const crashBackup = "dev-20200102-000000"

func (h *crashHost) restore(t *testing.T) {
	h.c.kubectl.Run(t, "delete", "secret", "saved")
	before := h.c.lastOperation(t).Serial
	h.startOperation(t, "backup", "restore", crashBackup, "--yes")
	h.c.awaitOperationSuccess(t, v1.OperationRestore)
	assertEqual(t, "the Secret", h.c.field(t, "secret/saved", ".data.word"), "c2VzYW1l")
	assertEqual(t, "the latest operation", h.c.lastOperation(t).Serial, before+1)
	for _, name := range []string{"bench", "staged", "former"} {
		assertEqual(t, "what the restore has left", glob(h.c.planeDir(t)+"/"+name), nil)
	}
	for _, url := range h.urls {
		h.awaitWeb(t, url)
	}
}
