package podnet

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
)

var addr, prefix = netip.MustParseAddr, netip.MustParsePrefix

func goodConfig() Config {
	return Config{
		MachineID: "aaaaaaaaaa", Address: addr("10.208.4.2"), PodRange: prefix("10.244.0.0/24"), CNI: true,
		NodeRange: prefix("10.208.4.0/22"), ClusterPodRange: prefix("10.244.0.0/16"), ServiceRange: prefix("10.96.0.0/16"),
		Peers: []Peer{
			{ID: "bbbbbbbbbb", Name: "b", Address: addr("10.208.4.3"), PodRange: prefix("10.244.1.0/24")},
			{ID: "cccccccccc", Name: "c", Address: addr("10.208.4.4"), PodRange: prefix("10.244.2.0/24")},
		},
	}
}

func TestBadConfigIsRefused(t *testing.T) {
	for want, corrupt := range map[string]func(*Config){
		"is not a machine's id":            func(c *Config) { c.MachineID = `a" }` },
		"is not an IPv4 network":           func(c *Config) { c.ServiceRange = prefix("fd00::/108") },
		"10.244.0.0/16 and 10.244.0.0/20":  func(c *Config) { c.ServiceRange = prefix("10.244.0.0/20") },
		"address invalid IP is outside":    func(c *Config) { c.Address = netip.Addr{} },
		"the machine's pod range":          func(c *Config) { c.PodRange = netip.Prefix{} },
		`"c": its address 192.168.1.1 is`:  func(c *Config) { c.Peers[1].Address = addr("192.168.1.1") },
		"10.208.4.3 belongs to b":          func(c *Config) { c.Peers[1].Address = c.Peers[0].Address },
		"belongs to this machine":          func(c *Config) { c.Peers[1].Address = c.Address },
		"0.0.0.0/0 is not part of":         func(c *Config) { c.Peers[1].PodRange = prefix("0.0.0.0/0") },
		"10.244.1.128/25 overlaps that of": func(c *Config) { c.Peers[1].PodRange = prefix("10.244.1.128/25") },
	} {
		c := goodConfig()
		corrupt(&c)
		if _, err := c.normalized(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestOnlyPlausibleEndpointsAreTried(t *testing.T) {
	c := goodConfig()
	for claim := range strings.FieldsSeq(`127.0.0.1 0.0.0.0 169.254.77.1 224.0.0.1 255.255.255.255 2001:db8::1
		10.208.4.4 10.244.2.9 10.96.0.1 198.19.255.1 192.168.1.10 ::ffff:192.168.1.10 203.0.113.9`) {
		c.Peers[0].Endpoints = append(c.Peers[0].Endpoints, addr(claim))
	}
	for i := range 100 {
		c.Peers[1].Endpoints = append(c.Peers[1].Endpoints, netip.AddrFrom4([4]byte{192, 168, 2, byte(i)}))
	}
	got, err := c.normalized()
	if err != nil {
		t.Fatal(err)
	}
	if tried := fmt.Sprint(got.Peers[0].Endpoints); tried != "[192.168.1.10 203.0.113.9]" {
		t.Errorf("tries %s", tried)
	}
	if tried := len(got.Peers[1].Endpoints); tried != maxEndpoints {
		t.Errorf("tries %d endpoints of one peer", tried)
	}
}
