package endpoint

import (
	"net/netip"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
)

// Agents of every release obey RelayOnly, so it alone decides.
func TestMachinesKeepToTheRelayUnlessTheClusterOptsOut(t *testing.T) {
	for name, c := range map[string]struct {
		network v1.Network
		want    bool
	}{
		"by default":     {v1.Network{}, true},
		"opted out":      {v1.Network{AllowUnencryptedPaths: true}, false},
		"relayOnly wins": {v1.Network{AllowUnencryptedPaths: true, RelayOnly: true}, true},
	} {
		cluster := &v1.Cluster{Status: v1.ClusterStatus{Accepted: &v1.ClusterSpec{Network: c.network}}}
		ranges := management.Ranges{Services: netip.MustParsePrefix("10.96.0.0/16")}
		if got := describeMachine(cluster, &v1.Machine{}, ranges, nil, nil).RelayOnly; got != c.want {
			t.Errorf("%s: RelayOnly is %v, want %v", name, got, c.want)
		}
	}
}
