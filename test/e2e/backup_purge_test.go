//go:build e2e && linux

package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestDefaultPurgeSparesProtectedClustersAndTheOnlyKey(t *testing.T) {
	longTest(t, "test-defaults")
	h := newHost(t, nstest.NewHost(t))
	store := filepath.Join(t.TempDir(), "nas share")
	h.Wetdock.Run(t, "up", "--nodes", "0", "--deletion-protection")
	h.Wetdock.Run(t, "backup", "store", store)
	h.Wetdock.Run(t, "backup", "create", "--management", "--name", "records")
	id := h.Management(t).Run(t, "get", "backup/records", "-n", v1.SystemNamespace, "-o", "jsonpath={.status.clusterID}")
	purge := h.Wetdock.With("down", "--purge", "--yes")
	assertRefuses := func() {
		t.Helper()
		assertFails(t, purge.Try(), "cluster dev, which is protected", "only key of the backups in "+regexp.QuoteMeta(store))
		assertFails(t, purge.Try("--including", "dev"), "only key")
		assertFails(t, purge.Try("--including", store), "protected")
	}

	assertRefuses()
	h.Kubectl.Run(t, "get", "--raw=/readyz")
	h.Wetdock.Run(t, "down")
	// The management data alone is enough, as in a home that an earlier wetdock has left.
	saved := filepath.Join(h.Home.Host(), "safeguards.json")
	must(t, os.Rename(saved, saved+".away"))
	assertRefuses()
	must(t, os.Rename(saved+".away", saved))
	must(t, os.RemoveAll(filepath.Join(h.Home.PlaneData(id), "etcd")))
	assertRefuses()

	purge.Run(t, "--including", "dev", "--including", store+"/")
	assertEqual(t, "the homes", glob(string(h.Home)), nil)
	assertEqual(t, "the backup in the store", len(glob(store+"/wetdock-system/records.*")), 1)
}
