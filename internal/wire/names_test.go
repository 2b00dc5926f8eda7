package wire

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"regexp"
	"testing"

	"pgregory.net/rapid"
)

func TestIsIDAdmitsOnlyItsAlphabet(t *testing.T) {
	form := regexp.MustCompile(`^[a-z2-7]{10}$`)
	rapid.Check(t, func(t *rapid.T) {
		id, at := NewID(), rapid.IntRange(0, idLength-1).Draw(t, "at")
		changed := id[:at] + rapid.StringN(0, 2, 4).Draw(t, "text") + id[at+1:]
		if !IsID(id) || IsID(changed) != form.MatchString(changed) {
			t.Fatalf("IsID is wrong about %q or %q", id, changed)
		}
	})
}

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

func TestArgumentsStayInTheirPlaceInThePath(t *testing.T) {
	req, err := NewRequest(t.Context(), "https://door", RouteRevokeToken, nil, "a/b", "c?d", "e#f")
	if err != nil {
		t.Fatal(err)
	}
	if got := req.Method + " " + req.URL.RequestURI(); got != "DELETE /v1/projects/a%2Fb/clusters/c%3Fd/tokens/e%23f" {
		t.Error(got)
	}
}
