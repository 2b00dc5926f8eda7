package service

import (
	"net/netip"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/randomid"
	"github.com/wetdock/wetdock/internal/plane"
)

func TestNextVersion(t *testing.T) {
	for name, tc := range map[string]struct{ current, target, want string }{
		"up to date":           {"1.34.3", "1.34.3", ""},
		"a newer patch":        {"1.34.3", "1.34.10", "1.34.10"},
		"the next minor":       {"1.33.4", "1.34.3", "1.34.3"},
		"one minor at a time":  {"1.32.3", "1.37.0", "1.33"},
		"never an older minor": {"1.34.3", "1.33.9", ""},
		"never an older patch": {"1.34.3", "1.34.1", ""},
		"an empty cache":       {"1.34.3", "", ""},
	} {
		if got := nextVersion(tc.current, tc.target); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestSaveNeverLowersTheManagementVersion(t *testing.T) {
	h := home.Home(t.TempDir())
	base := Record{Format: recordFormat, ID: randomid.New(), Network: netip.MustParsePrefix("10.208.0.0/13")}
	for _, step := range []struct{ version, upgradingTo, want, wantUpgradingTo string }{
		{"1.33.4", "1.34.3", "1.33.4", "1.34.3"},
		{"1.33.4", "", "1.33.4", "1.34.3"},
		{"1.34.3", "", "1.34.3", ""},
		{"1.32.3", "1.33.4", "1.34.3", ""},
	} {
		r := base
		r.Version, r.UpgradingTo = step.version, step.upgradingTo
		if err := r.Save(h); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadRecord(h); err != nil || got.Version != step.want || got.UpgradingTo != step.wantUpgradingTo {
			t.Errorf("after saving %+v: got %q upgrading to %q, %v", step, got.Version, got.UpgradingTo, err)
		}
	}
}

func TestRevokeReplacesOnlyTheCAAndOnlyOnce(t *testing.T) {
	h, spec := home.Home(t.TempDir()), Record{ID: randomid.New()}.managementSpec()
	k, err := newKeyring(spec.ID)
	if err == nil {
		err = k.renew(h, spec)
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
		if changed, err := k.revoke(step.certificate, spec.ID, time.Now()); err != nil || changed != step.want {
			t.Fatalf("revoke %.20q: got %v, %v; want %v", step.certificate, changed, err, step.want)
		}
	}
	if err := k.renew(h, spec); err != nil {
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
