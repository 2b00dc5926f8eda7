package keyring

import (
	"errors"
	"net/netip"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// The first formats of a home's two state files, which must always open.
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

func TestFrozenSettingsOpen(t *testing.T) {
	want := settings.Settings{
		Format: 1, ID: "serviceaaa", Listen: netip.MustParseAddrPort("0.0.0.0:7443"), Advertise: "door.example:443", Domain: "k8s.example",
		Network: netip.MustParsePrefix("10.208.0.0/13"), DNSPort: 15353, Source: "/srv/kubernetes", Version: "1.34.3",
	}
	if got, err := settings.Read(homeWith(t, "service.json", frozenRecord)); err != nil || got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestFrozenKeyringOpensAndRenews(t *testing.T) {
	h := homeWith(t, "keys.json", frozenKeyring)
	var k, again Keyring
	if err := k.Open(h, "serviceaaa"); err != nil {
		t.Fatal(err)
	}
	if err := k.Renew(h, plane.Spec{ID: "serviceaaa", ServiceRange: netip.MustParsePrefix("10.96.0.0/24")}); err != nil {
		t.Fatal(err)
	}
	if err := again.Open(h, "serviceaaa"); err != nil || !reflect.DeepEqual(k, again) {
		t.Errorf("the renewed keys were not saved: %v", err)
	}
	cert, err := k.ServiceCA.Renewing(pki.Server(wire.ServiceName, wire.ServiceName))()
	if err != nil || len(cert.Certificate) != 2 || cert.Leaf.Issuer.CommonName != agentapi.AuthorityName("serviceaaa") {
		t.Errorf("the endpoint's chain must end in the CA that tokens pin: %v", err)
	}
}

func TestSuspectHomeIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{"service.json", `{"format": 99}`, "run the newer wetdock"},
		{"service.json", frozenRecord[:40], "service.json is damaged"},
		{"machines/x", "", "service.json does not"},
		{"keys.json", strings.Replace(frozenKeyring, `"format": 1`, `"format": 99`, 1), "from a newer wetdock"},
		{"keys.json", "{}", "is incomplete"},
		{"planes/serviceaaa/x", "", "keys.json is missing"},
	} {
		h := homeWith(t, c[0], c[1])
		_, err := settings.Read(h)
		err = errors.Join(err, new(Keyring).Open(h, "serviceaaa"))
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s: got %v, want %q", c[0], err, c[2])
		}
	}
}

func TestSettingsWithoutAnIDAreDamaged(t *testing.T) {
	if _, err := settings.Read(homeWith(t, "service.json", "{}")); err == nil {
		t.Error("taken for an unused home")
	}
}
