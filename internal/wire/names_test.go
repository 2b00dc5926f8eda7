package wire

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"testing"
)

func TestRoute(t *testing.T) {
	for name, want := range map[string]string{
		"api-clusteraaa.wetdock.internal": "api clusteraaa",
		"TUNNEL-CLUSTERAAA.k8s.example":   "tunnel clusteraaa",
		"":                                "service ",
		ServiceName:                       "service ",
		"service-clusteraaa.example":      "service ",
		"www.api-clusteraaa.example":      "service ",
		"api-a/b/c/d/ee.example":          "service ",
	} {
		if door, id := Route(name); string(door)+" "+id != want {
			t.Errorf("Route(%q) = %s, %q", name, door, id)
		}
	}
}

func TestIdentityOf(t *testing.T) {
	for _, want := range []Identity{{}, {ClusterID: "clusteraaa", MachineID: "machineaaa"}} {
		if got, ok := IdentityOf(&x509.Certificate{Subject: want.Subject()}); !ok || got != want {
			t.Errorf("%+v came back as %+v, %t", want, got, ok)
		}
	}
	for _, subject := range []pkix.Name{
		{},
		{CommonName: "gateway"},
		{CommonName: "machineaaa", Organization: []string{machinesGroup}},
		Identity{ClusterID: "../cluster", MachineID: "machineaaa"}.Subject(),
		Identity{ClusterID: "clusteraaa", MachineID: ServiceUser}.Subject(),
	} {
		if got, ok := IdentityOf(&x509.Certificate{Subject: subject}); ok {
			t.Errorf("%q passes as %+v", subject, got)
		}
	}
}
