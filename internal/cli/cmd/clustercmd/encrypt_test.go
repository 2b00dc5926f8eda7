//go:build linux

package clustercmd_test

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/clitest"
)

func TestEncryptionGoesOffOnlyOnAYes(t *testing.T) {
	w := clitest.New(t)
	w.AddCluster("dev")
	allowed := func() bool {
		return clitest.Stored[v1.Cluster](w.FakeService, "clusters/default/dev").Spec.Network.AllowUnencryptedPaths
	}
	w.Start("cluster", "encrypt", "dev", "--off").Exits(clierr.ExitUsage, "unencrypted", "add --yes")
	w.WantWrites()
	w.Start("cluster", "encrypt", "dev", "--off", "--yes", "--no-wait").Exits(0).Prints("not encrypted on routes and VXLAN")
	if !allowed() {
		t.Error("unencrypted paths are not allowed")
	}
	w.Start("cluster", "encrypt", "dev", "--no-wait").Exits(0)
	if allowed() {
		t.Error("unencrypted paths are still allowed")
	}
}
