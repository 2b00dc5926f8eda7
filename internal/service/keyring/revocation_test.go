package keyring

import (
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/settings"
)

func TestRevokeReplacesOnlyTheCAAndOnlyOnce(t *testing.T) {
	h, spec := home.Home(t.TempDir()), settings.Settings{ID: randomid.New()}.ManagementSpec()
	k, err := New(spec.ID)
	if err == nil {
		err = k.Renew(h, spec)
	}
	if err != nil {
		t.Fatal(err)
	}
	before := k.Management
	leaked := before.Leaves[plane.LeafAdmin].Cert
	for _, step := range []struct {
		certificate string
		want        bool
	}{{"", false}, {"no certificate", false}, {leaked, true}, {leaked, false}} {
		if changed, err := k.Revoke(step.certificate, spec.ID, time.Now()); err != nil || changed != step.want {
			t.Fatalf("revoke %.20q: got %v, %v; want %v", step.certificate, changed, err, step.want)
		}
	}
	if err := k.Renew(h, spec); err != nil {
		t.Fatal(err)
	}
	after := k.Management
	if len(after.CA) != 1 || pki.SignedByFirst(leaked, after.CA.Bundle()) || !pki.SignedByFirst(after.Leaves[plane.LeafAdmin].Cert, after.CA.Bundle()) {
		t.Error("the operator's certificate is not from a new and only CA")
	}
	if after.Encryption[0].Name != before.Encryption[0].Name || after.ServiceAccount[0] != before.ServiceAccount[0] {
		t.Error("a key has changed that stored Secrets and tokens depend on")
	}
}
