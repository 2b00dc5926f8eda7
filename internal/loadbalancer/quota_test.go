package loadbalancer

import (
	"net/netip"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
)

func TestAProjectsQuotaHoldsAcrossExternalPools(t *testing.T) {
	ps := acceptedPools([]v1.AddressPool{
		poolOf("one", v1.External, "198.51.100.0/30", false), poolOf("two", v1.External, "198.51.100.4/30", false), poolOf("inner", v1.Internal, "192.0.2.0/30", false),
	})
	holds := func(project, address string) v1.LoadBalancer {
		return v1.LoadBalancer{ObjectMeta: metav1.ObjectMeta{Namespace: project, Name: address}, Spec: v1.LoadBalancerSpec{Address: address}}
	}
	b := newAllocator(ps, testHost, network, []v1.LoadBalancer{
		holds("red", "198.51.100.1"), holds("red", "192.0.2.1"), holds("blue", "198.51.100.2"),
	})
	for _, c := range []struct {
		quota         int32
		name, address string
		over          bool
	}{
		{1, "new", "198.51.100.5", true},
		{2, "new", "198.51.100.5", false},          // Neither its internal address counts, nor another project's.
		{1, "new", "198.51.100.1", false},          // It shares one that the project has.
		{1, "198.51.100.1", "198.51.100.5", false}, // It moves.
		{0, "new", "192.0.2.2", false},
	} {
		address := netip.MustParseAddr(c.address)
		refused := b.overQuota(tenant{project: "red", externalQuota: &c.quota},
			owner{Namespace: "red", Name: c.name}, ps.containing(address), address)
		if refused.is(reasonQuota) != c.over {
			t.Errorf("%+v: %v", c, refused)
		}
	}
}
