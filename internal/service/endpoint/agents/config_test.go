package agents

import (
	"net/netip"
	"net/url"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/management"
)

func TestDescribeMachine(t *testing.T) {
	login := management.Login{Username: "a@b", Password: "p:/@ %"}
	machines := []v1.Machine{{Spec: v1.MachineSpec{ID: "machineaaa"}}, {Spec: v1.MachineSpec{ID: "machinebbb"}}}
	machines[1].Status.Agent.Endpoints = []string{"nonsense", "192.0.2.1"}
	c := &v1.Cluster{Spec: v1.ClusterSpec{Network: v1.Network{AllowUnencryptedPaths: true}}}
	c.Status.Accepted = &v1.ClusterSpec{Registries: []v1.Registry{{Host: "R.Example"}}, Proxy: &v1.Proxy{URL: "http://p.example:3128"}}
	ranges := management.Ranges{Services: netip.MustParsePrefix("10.96.0.0/16")}
	got := describeMachine(c, &machines[0], ranges, machines, func(_, _ string) management.Login { return login })
	if !got.RelayOnly || !got.CNI || got.DNS.String() != "10.96.0.10" || got.Registries[0].Host != "r.example" {
		t.Errorf("it does not follow the accepted spec: %+v", got)
	}
	if len(got.Peers) != 1 || got.Peers[0].ID != "machinebbb" || len(got.Peers[0].Endpoints) != 1 {
		t.Errorf("the peers are %+v", got.Peers)
	}
	proxy := must(url.Parse(got.Proxy))
	if password, _ := proxy.User.Password(); proxy.Host != "p.example:3128" || proxy.User.Username() != login.Username || password != login.Password {
		t.Errorf("the proxy is %s", got.Proxy)
	}
}

// Agents of every release obey RelayOnly, so that field alone decides.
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
