package loadbalancer

import (
	"net/netip"
	"strings"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func TestWhichPoolsAreAccepted(t *testing.T) {
	config := Config{Network: network, Advertised: netip.MustParseAddr("198.51.100.77"), Main: netip.MustParseAddr("203.0.113.1")}
	for _, c := range []struct {
		spec           v1.AddressPoolSpec
		refusal, local string
	}{
		{spec: v1.AddressPoolSpec{Range: "198.51.100.16/28"}},
		{spec: v1.AddressPoolSpec{Range: "198.51.100.77"}, local: "203.0.113.1"},
		{spec: v1.AddressPoolSpec{Range: "198.51.100.78", LocalAddress: "203.0.113.1"}, local: "203.0.113.1"},
		{spec: v1.AddressPoolSpec{Range: "198.51.100.78", LocalAddress: "203.0.113.9"}, refusal: "the host has no address"},
		{spec: v1.AddressPoolSpec{Range: "198.51.100.16/28", LocalAddress: "203.0.113.1"}, refusal: "just that one"},
		{spec: v1.AddressPoolSpec{Range: "198.51.100.4-198.51.100.9"}, refusal: "overlaps the pool public"},
		{spec: v1.AddressPoolSpec{Range: "10.208.4.0/24"}, refusal: "overlaps the service's network"},
		{spec: v1.AddressPoolSpec{Range: "198.51.100.16/28", Via: []string{"eth9"}}, refusal: "no link eth9"},
		{spec: v1.AddressPoolSpec{Range: "everything"}, refusal: "is not a range"},
	} {
		p := &v1.AddressPool{Spec: c.spec}
		config.updatePoolStatus(p, acceptedPools(newFixture().Pools[:2]), testHost)
		message := condition.Of(p.Status.Conditions, v1.ConditionReady).Message
		if p.Status.Accepted != (c.refusal == "") || !strings.Contains(message, c.refusal) || p.Status.LocalAddress != c.local {
			t.Errorf("%+v: got %+v", c.spec, p.Status)
		}
	}
}

func TestAnAcceptedPoolIsCheckedAgain(t *testing.T) {
	pools := []v1.AddressPool{poolOf("nat", v1.External, "198.51.100.78", false)}
	p := &pools[0]
	update := func(local string) condition.Step {
		p.Spec.LocalAddress = local
		Config{Network: network}.updatePoolStatus(p, acceptedPools(pools), testHost)
		return condition.Of(p.Status.Conditions, v1.ConditionReady)
	}
	if got := update("203.0.113.1"); !got.Done || p.Status.LocalAddress != "203.0.113.1" {
		t.Errorf("with a new local address: %+v", p.Status)
	}
	if got := update("203.0.113.9"); got.Reason != "Impaired" || !p.Status.Accepted || p.Status.LocalAddress != "203.0.113.1" {
		t.Errorf("with one that the host lacks: %+v", p.Status)
	}
}
