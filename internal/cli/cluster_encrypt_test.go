package cli

import (
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestEncryptionGoesOffOnlyOnAYes(t *testing.T) {
	w := newWorld(t)
	w.addCluster("dev")
	allowed := func() bool {
		return stored[v1.Cluster](w.fakeService, "clusters/default/dev").Spec.Network.AllowUnencryptedPaths
	}
	w.start("cluster", "encrypt", "dev", "--off").exits(exitUsage, "unencrypted", "add --yes")
	w.wantWrites()
	w.start("cluster", "encrypt", "dev", "--off", "--yes", "--no-wait").exits(0).prints("not encrypted on routes and VXLAN")
	if !allowed() {
		t.Error("unencrypted paths are not allowed")
	}
	w.start("cluster", "encrypt", "dev", "--no-wait").exits(0)
	if allowed() {
		t.Error("unencrypted paths are still allowed")
	}
}
