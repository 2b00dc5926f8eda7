package service

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

func TestFlags(t *testing.T) {
	old := Record{Network: netip.MustParsePrefix("10.208.0.0/13")}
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
		r, err := old.with(o)
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(r.listeners(), " as ", r.advertised(netip.MustParseAddr("192.0.2.1")))
			if again, err := r.with(Options{}); err != nil || again != r {
				t.Errorf("%+v: a start without flags gives %+v, %v", o, again, err)
			}
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("%+v: got %q, want %q", o, got, want)
		}
	}
}

func TestOpeningsAreTheHostsPortsThatAClusterNames(t *testing.T) {
	cluster := func(block string, spec *v1.ClusterSpec) v1.Cluster {
		return v1.Cluster{Status: v1.ClusterStatus{Accepted: spec, Network: v1.Ranges{NodeRange: block, PodRange: "10.244.0.0/16", ServiceRange: "10.96.0.0/16"}}}
	}
	proxy := &v1.Proxy{URL: "http://here:3128"}
	got := openings([]v1.Cluster{
		cluster("10.208.8.0/22", &v1.ClusterSpec{Nodes: 1, Proxy: proxy}),
		cluster("10.208.4.0/22", &v1.ClusterSpec{Nodes: 1, Registries: []v1.Registry{
			{Host: "HERE"},
			{Host: "here", PlainHTTP: true},
			{Host: "here:99999"},
			{Host: "elsewhere:22", Mirrors: []string{"http://here:5000/v2/x"}},
			{Host: "*", Mirrors: []string{"https://here:5000", "https://here:0"}},
		}}),
		cluster("10.208.12.0/22", &v1.ClusterSpec{Proxy: proxy}), // It has no local machines.
		{Spec: v1.ClusterSpec{Nodes: 1, Proxy: proxy}},           // It was never accepted.
	}, nil, func(name string) bool { return name == "here" })
	if text := fmt.Sprint(got); text != "[{10.208.4.0/22 80} {10.208.4.0/22 443} {10.208.4.0/22 5000} {10.208.8.0/22 3128}]" {
		t.Error(text)
	}
}

// The first formats of a home's two records, which must always open.
const (
	frozenRecord = `{"format": 1, "id": "serviceaaa", "listen": "0.0.0.0:7443", "advertise": "door.example:443", "domain": "k8s.example",
		"network": "10.208.0.0/13", "dnsPort": 15353, "source": "/srv/kubernetes", "version": "1.34.3"}`
	frozenKeyring = `{
		"format": 1,
		"serviceCA": [{"cert": "-----BEGIN CERTIFICATE-----\nMIIBjjCCATSgAwIBAgIUKXA0IpuiQJ9hh/ET+K3Ohf+vUY8wCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMzUxMjMwMDAwMDAwWjAlMSMwIQYDVQQDExp3ZXRkb2NrIHNlcnZp\nY2Ugc2VydmljZWFhYTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABE3/gScrI2r3\nw97Ey3papCuGd7h8oIvmz6JWVETkCKpZIqSgMipWMLumLLLIJakiHUpMd9+0fdvP\njJC/Vb/dWGqjQjBAMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMBAf8EBTADAQH/MB0G\nA1UdDgQWBBT2mamjvmNnxwvf8s7dv/g22OOGADAKBggqhkjOPQQDAgNIADBFAiAh\neDWT4EmX+0v9dCr4s7z6HmAQRyCgGW1+b41cdlF4LQIhAMGP6C6jy7i59O4+X7iv\nDkcMf0ZrRq5VEKWpdJoGz/EE\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIN2fJUkC+U2N3+kYNxzru3WdXk4eKZ7iPwZ/3dTchpgboAoGCCqGSM49\nAwEHoUQDQgAETf+BJysjavfD3sTLelqkK4Z3uHygi+bPolZUROQIqlkipKAyKlYw\nu6YsssglqSIdSkx337R928+MkL9Vv91Yag==\n-----END EC PRIVATE KEY-----\n"}],
		"management": {
			"format": 1,
			"ca": [{"cert": "-----BEGIN CERTIFICATE-----\nMIIBjjCCATSgAwIBAgIUKXA0IpuiQJ9hh/ET+K3Ohf+vUY8wCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMzUxMjMwMDAwMDAwWjAlMSMwIQYDVQQDExp3ZXRkb2NrIHNlcnZp\nY2Ugc2VydmljZWFhYTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABE3/gScrI2r3\nw97Ey3papCuGd7h8oIvmz6JWVETkCKpZIqSgMipWMLumLLLIJakiHUpMd9+0fdvP\njJC/Vb/dWGqjQjBAMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMBAf8EBTADAQH/MB0G\nA1UdDgQWBBT2mamjvmNnxwvf8s7dv/g22OOGADAKBggqhkjOPQQDAgNIADBFAiAh\neDWT4EmX+0v9dCr4s7z6HmAQRyCgGW1+b41cdlF4LQIhAMGP6C6jy7i59O4+X7iv\nDkcMf0ZrRq5VEKWpdJoGz/EE\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIN2fJUkC+U2N3+kYNxzru3WdXk4eKZ7iPwZ/3dTchpgboAoGCCqGSM49\nAwEHoUQDQgAETf+BJysjavfD3sTLelqkK4Z3uHygi+bPolZUROQIqlkipKAyKlYw\nu6YsssglqSIdSkx337R928+MkL9Vv91Yag==\n-----END EC PRIVATE KEY-----\n"}],
			"frontProxyCA": [{"cert": "-----BEGIN CERTIFICATE-----\nMIIBjjCCATSgAwIBAgIUKXA0IpuiQJ9hh/ET+K3Ohf+vUY8wCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMzUxMjMwMDAwMDAwWjAlMSMwIQYDVQQDExp3ZXRkb2NrIHNlcnZp\nY2Ugc2VydmljZWFhYTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABE3/gScrI2r3\nw97Ey3papCuGd7h8oIvmz6JWVETkCKpZIqSgMipWMLumLLLIJakiHUpMd9+0fdvP\njJC/Vb/dWGqjQjBAMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMBAf8EBTADAQH/MB0G\nA1UdDgQWBBT2mamjvmNnxwvf8s7dv/g22OOGADAKBggqhkjOPQQDAgNIADBFAiAh\neDWT4EmX+0v9dCr4s7z6HmAQRyCgGW1+b41cdlF4LQIhAMGP6C6jy7i59O4+X7iv\nDkcMf0ZrRq5VEKWpdJoGz/EE\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIN2fJUkC+U2N3+kYNxzru3WdXk4eKZ7iPwZ/3dTchpgboAoGCCqGSM49\nAwEHoUQDQgAETf+BJysjavfD3sTLelqkK4Z3uHygi+bPolZUROQIqlkipKAyKlYw\nu6YsssglqSIdSkx337R928+MkL9Vv91Yag==\n-----END EC PRIVATE KEY-----\n"}],
			"serviceAccount": [{"private": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIKO2y9hLzr87o8tOATXIC81z++5IOjKFx+kN7d7ys3u+oAoGCCqGSM49\nAwEHoUQDQgAEOwdFqgzbm4v2JBO5kdzfR0z8C5hedfjRG1EImTeIEGzz8o6uaKNp\ngUVRMjeLdMzMYXzPzWneR3luJlOlZ8Ot2Q==\n-----END EC PRIVATE KEY-----\n", "public": "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEOwdFqgzbm4v2JBO5kdzfR0z8C5he\ndfjRG1EImTeIEGzz8o6uaKNpgUVRMjeLdMzMYXzPzWneR3luJlOlZ8Ot2Q==\n-----END PUBLIC KEY-----\n"}],
			"encryption": [{"name": "keyaaaaaaa", "secret": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="}],
			"leaves": {"admin": {"cert": "-----BEGIN CERTIFICATE-----\nMIIBrjCCAVSgAwIBAgIUZSLFtnTNugUBXZKhjsigmPmMOhQwCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMjcwMTAxMDAwMDAwWjAxMRcwFQYDVQQKEw5zeXN0ZW06bWFzdGVy\nczEWMBQGA1UEAxMNd2V0ZG9jazphZG1pbjBZMBMGByqGSM49AgEGCCqGSM49AwEH\nA0IABEhxdHrwpirmqVxk3IYSnOnzNcD4b2LLxYnny+uH2fLIy4eLDisqq5E0BcbN\nZEHjv2VcNXlQr9nra6PRKujc1o2jVjBUMA4GA1UdDwEB/wQEAwIHgDATBgNVHSUE\nDDAKBggrBgEFBQcDAjAMBgNVHRMBAf8EAjAAMB8GA1UdIwQYMBaAFPaZqaO+Y2fH\nC9/yzt2/+DbY44YAMAoGCCqGSM49BAMCA0gAMEUCIDQNv8J+AZKRTiRoFrgmY1L8\nx0x/u1FRItzxArWdQpqPAiEAvoSPtEQsC7pDOfB2VHDPPbP6PrtYID99f+uGECCk\nhSE=\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIMJBZMPxIvMygxaI172js9+ccrBNwRXkXm90bso4+cS8oAoGCCqGSM49\nAwEHoUQDQgAESHF0evCmKuapXGTchhKc6fM1wPhvYsvFiefL64fZ8sjLh4sOKyqr\nkTQFxs1kQeO/ZVw1eVCv2etro9Eq6NzWjQ==\n-----END EC PRIVATE KEY-----\n"}}
		}
	}`
)

func homeWith(t *testing.T, name, content string) home.Home {
	t.Helper()
	dir := t.TempDir()
	if err := atomicfile.WriteDerived(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return home.Home(dir)
}

func TestFrozenRecordOpens(t *testing.T) {
	want := Record{
		Format: 1, ID: "serviceaaa", Listen: netip.MustParseAddrPort("0.0.0.0:7443"), Advertise: "door.example:443", Domain: "k8s.example",
		Network: netip.MustParsePrefix("10.208.0.0/13"), DNSPort: 15353, Source: "/srv/kubernetes", Version: "1.34.3",
	}
	if got, err := ReadRecord(homeWith(t, "service.json", frozenRecord)); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFrozenKeyringOpensAndRenews(t *testing.T) {
	h := homeWith(t, "keys.json", frozenKeyring)
	var k, again keyring
	if err := k.open(h, "serviceaaa"); err != nil {
		t.Fatal(err)
	}
	if err := k.renew(h, plane.Spec{ID: "serviceaaa", ServiceRange: netip.MustParsePrefix("10.96.0.0/24")}); err != nil {
		t.Fatal(err)
	}
	if err := again.open(h, "serviceaaa"); err != nil || !reflect.DeepEqual(k, again) {
		t.Errorf("the renewed keys were not saved: %v", err)
	}
	cert, err := ownCertificate(k.ServiceCA, pki.Server(wire.ServiceName, wire.ServiceName))()
	if err != nil || len(cert.Certificate) != 2 || cert.Leaf.Issuer.CommonName != agentapi.AuthorityName("serviceaaa") {
		t.Errorf("the endpoint's chain must end in the CA that tokens pin: %v", err)
	}
}

func TestDoubtfulHomeIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"service.json", `{"format": 99}`, "run the newer wetdock"},
		{"service.json", frozenRecord[:40], "service.json is damaged"},
		{"machines/x", "", "service.json does not"},
		{"keys.json", strings.Replace(frozenKeyring, `"format": 1`, `"format": 99`, 1), "from a newer wetdock"},
		{"keys.json", "{}", "is incomplete"},
		{"planes/serviceaaa/x", "", "keys.json is missing"},
	} {
		h := homeWith(t, c[0], c[1])
		_, err := ReadRecord(h)
		if err = errors.Join(err, new(keyring).open(h, "serviceaaa")); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
	}
}

func TestARecordWithoutAnIDIsDamaged(t *testing.T) {
	if _, err := ReadRecord(homeWith(t, "service.json", "{}")); err == nil {
		t.Error("taken for an unused home")
	}
}
