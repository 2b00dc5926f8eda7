package hostfirewall

import (
	"slices"
	"testing"
)

// Not every kernel has these types of set.
func TestIPSetsInNFTsLanguage(t *testing.T) {
	for _, c := range []struct {
		saved, directions string
		want              []string // nil if the set is not understood
	}{
		{"create s hash:mac\nadd s 02:00:00:00:00:0A\n", "src", []string{"ether saddr == 02:00:00:00:00:0a "}},
		{"create s hash:ip,mac\nadd s 192.0.2.1,02:00:00:00:00:0A timeout 9\n", "src,src", []string{"ip saddr == 192.0.2.1 ether saddr == 02:00:00:00:00:0a "}},
		{"create s bitmap:port range 1-99\nadd s 22\nadd s 80\n", "dst", []string{"ct original proto-dst == { 22, 80 } "}},
		{"create s hash:ip,mark\nadd s 192.0.2.1,0x1\n", "src,src", nil},
		{"create s hash:net,iface\nadd s 192.0.2.1,\"a;b\"\n", "src,src", nil},
	} {
		members, known := parseIPSet(c.saved).conditions(c.directions)
		var got []string
		if known {
			got, _ = members[0].alternatives()
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s gives %q, want %q", c.saved, got, c.want)
		}
	}
}
