package settings

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/randomid"
)

func TestFlags(t *testing.T) {
	old := Settings{Network: netip.MustParsePrefix("10.208.0.0/13")}
	for o, want := range map[Options]string{
		{}:                         "[127.0.0.1:7443 10.208.0.1:7443] as 127.0.0.1:7443",
		{Network: "10.208.0.0/13"}: "[127.0.0.1:7443 10.208.0.1:7443] as 127.0.0.1:7443",
		{Listen: "localhost:1"}:    "[127.0.0.1:1 10.208.0.1:1] as 127.0.0.1:1",
		{Listen: ":1"}:             "[0.0.0.0:1] as 192.0.2.1:1",
		{Listen: "192.0.2.9:1"}:    "[127.0.0.1:1 10.208.0.1:1 192.0.2.9:1] as 192.0.2.9:1",
		{Listen: ":1", Advertise: "Door.Example"}: "[0.0.0.0:1] as door.example:1",
		{Listen: ":1", Advertise: "2001:db8::1"}:  "[0.0.0.0:1] as [2001:db8::1]:1",
		{Listen: "7443"}:                          "--listen ",
		{Listen: ":0"}:                            "--listen ",
		{Listen: "door.example:1"}:                "--listen ",
		{Advertise: "0.0.0.0:1"}:                  "--advertise ",
		{Advertise: "https://a"}:                  "--advertise ",
		{Advertise: "a:70000"}:                    "--advertise ",
		{Advertise: "a';b:1"}:                     "--advertise ",
		{Domain: "*.example"}:                     "--domain ",
		{Network: "10.0.0.0"}:                     "--network ",
		{Network: "10.0.0.0/13"}:                  "--network cannot change",
	} {
		s, err := old.With(o)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(s.Listeners(), " as ", s.Advertised(netip.MustParseAddr("192.0.2.1")))
			if again, err := s.With(Options{}); err != nil || again != s {
				t.Errorf("%+v: a start without flags gives %+v, %v", o, again, err)
			}
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%+v: got %q, want %q", o, got, want)
		}
	}
}

func TestSaveNeverLowersTheManagementVersion(t *testing.T) {
	h := home.Home(t.TempDir())
	base := Settings{Format: Format, ID: randomid.New(), Network: netip.MustParsePrefix("10.208.0.0/13")}
	for _, step := range []struct{ version, upgradingTo, want, wantUpgradingTo string }{
		{"1.33.4", "1.34.3", "1.33.4", "1.34.3"},
		{"1.33.4", "", "1.33.4", "1.34.3"},
		{"1.34.3", "", "1.34.3", ""},
		{"1.32.3", "1.33.4", "1.34.3", ""},
	} {
		s := base
		s.Version, s.UpgradingTo = step.version, step.upgradingTo
		if err := s.Save(h); err != nil {
			t.Fatal(err)
		}
		if got, err := Read(h); err != nil || got.Version != step.want || got.UpgradingTo != step.wantUpgradingTo {
			t.Errorf("after saving %+v: got %q upgrading to %q, %v", step, got.Version, got.UpgradingTo, err)
		}
	}
}
