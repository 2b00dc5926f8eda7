package hostfirewall

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/wetdock/wetdock/internal/linux/netns"
)

// fakeFirewallCmd keeps each entry of the runtime configuration as a file.
const fakeFirewallCmd = `#!/bin/sh
cd "$(dirname "$0")"
[ -d runtime ] || exit 252
entry=runtime/$(echo "${1#--zone=} ${2#--*-}" | tr / _)
case $1$2 in
--get-default-zone) echo public ;;
--get-active-zones) printf 'home\n  interfaces: eth1\npublic (default)\n  interfaces: eth0\ntrusted\n' ;;
--list-ports) echo 9100/tcp 8000-8100/udp ;;
--list-services) echo nfs ;;
--info-service=nfs) printf 'nfs\n  ports: 2049/tcp\n  source-ports: 1/udp\n' ;;
--zone=trusted--list-sources) echo 10.208.4.2 ipset:friends ;;
*--list-rich-rules) cat rich 2>/dev/null || true ;;
*--query-*) test -e "$entry" ;;
*--add-*) touch "$entry" ;;
*--remove-*) rm "$entry" ;;
*) exit 2 ;;
esac
`

// fakeFirewalld puts a running fakeFirewallCmd on PATH, and returns its directory.
func fakeFirewalld(t *testing.T) string {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "runtime"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "firewall-cmd"), []byte(fakeFirewallCmd), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	return dir
}

func TestFirewalld(t *testing.T) {
	f, dir := newFixture(t), fakeFirewalld(t)
	const operators = "home port=22_tcp"
	reload := func() {
		f.Run(`cd %s; rm -rf runtime; mkdir runtime; touch 'runtime/%s'; nft flush ruleset
			nft 'table inet firewalld { chain filter_INPUT { type filter hook input priority 10; reject; }; }'`, dir, operators)
	}
	expect := func(want ...string) {
		t.Helper()
		if diff := cmp.Diff(want, strings.Split(f.Run("LC_ALL=C ls %s/runtime", dir), "\n")); diff != "" {
			t.Error(diff)
		}
		f.expectTags("nft list ruleset", 0)
	}
	rules := append([]Rule{
		{Chain: Input, Protocol: "tcp", Port: 7443},
		{Chain: Input, In: "wdabc001", Protocol: "tcp", Port: 5000},
		{Chain: Input, In: "lo", Protocol: "tcp", Port: 7443},
	}, sample...)

	for range 2 {
		reload()
		f.ensure(rules...)
		expect(operators, "home port=7443_tcp", "public port=7443_tcp", "trusted interface=wdabc+")
	}
	// Once the operator limits who may reach the port, wetdock opens it to nobody.
	reload()
	f.Run(`echo 'rule family="ipv4" source address="192.0.2.0/24" port port="7000-8000" protocol="tcp" accept' >%s/rich`, dir)
	f.ensure(rules...)
	expect(operators, "trusted interface=wdabc+")
	reload()
	f.Run("cd %s; rm rich; touch 'runtime/home port=7443_tcp'", dir)
	f.ensure(rules...)
	expect(operators, "home port=7443_tcp", "trusted interface=wdabc+")

	reload()
	f.Run(`printf '%%s\n' >%s/rich 'rule family="ipv4" source address="10.244.0.0/16" port port="9200" protocol="tcp" accept' \
		'rule source ipset="friends" port port="9300" protocol="tcp" accept' 'rule port port="9400" protocol="tcp" reject'`, dir)
	var zone Firewalld
	if err := netns.Do(f.Path(), func() error { zone = f.manager.Firewalld(t.Context()); return nil }); err != nil {
		t.Fatal(err)
	}
	want := []Opening{
		{Protocol: "tcp", Ports: "9100"}, {Protocol: "udp", Ports: "8000-8100"}, {Protocol: "tcp", Ports: "2049"},
		{Source: netip.MustParsePrefix("10.244.0.0/16"), Protocol: "tcp", Ports: "9200"}, {Source: netip.MustParsePrefix("10.208.4.2/32")},
	}
	if !zone.Loaded || !slices.Equal(zone.Open, want) {
		t.Errorf("firewalld opens %v, want %v", zone, want)
	}
	f.ensure(sample...)
	expect(operators, "trusted interface=wdabc+")
	f.remove()
	expect(operators)

	// firewalld is not queried again until its own table changes, and a dead firewalld does not block Remove.
	f.ensure(rules...)
	f.Run("rm -r %s/runtime; nft add table other", dir)
	f.ensure(rules...)
	f.Run("nft add rule inet firewalld filter_INPUT counter")
	if err := f.try(rules...); err == nil || !strings.Contains(err.Error(), "does not answer") {
		t.Errorf("with firewalld dead: %v", err)
	}
	f.remove()
}
