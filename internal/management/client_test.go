package management

import (
	"context"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// secrets is a fake API that only creates and gets Secrets.
type secrets struct {
	client.Client
	all map[string]*corev1.Secret
}

func (s secrets) Create(_ context.Context, o client.Object, _ ...client.CreateOption) error {
	s.all[client.ObjectKeyFromObject(o).String()] = o.(*corev1.Secret)
	return nil
}

func (s secrets) Get(_ context.Context, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
	if s.all[key.String()] == nil {
		return apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	s.all[key.String()].DeepCopyInto(o.(*corev1.Secret))
	return nil
}

// frozenKeys is the first format of a cluster's keys. A cluster's Secrets cannot be read without its
// keys, so this format must always parse.
const frozenKeys = `{
	"format": 1,
	"ca": [{"cert": "-----BEGIN CERTIFICATE-----\nMIIBjjCCATSgAwIBAgIUKXA0IpuiQJ9hh/ET+K3Ohf+vUY8wCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMzUxMjMwMDAwMDAwWjAlMSMwIQYDVQQDExp3ZXRkb2NrIHNlcnZp\nY2Ugc2VydmljZWFhYTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABE3/gScrI2r3\nw97Ey3papCuGd7h8oIvmz6JWVETkCKpZIqSgMipWMLumLLLIJakiHUpMd9+0fdvP\njJC/Vb/dWGqjQjBAMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMBAf8EBTADAQH/MB0G\nA1UdDgQWBBT2mamjvmNnxwvf8s7dv/g22OOGADAKBggqhkjOPQQDAgNIADBFAiAh\neDWT4EmX+0v9dCr4s7z6HmAQRyCgGW1+b41cdlF4LQIhAMGP6C6jy7i59O4+X7iv\nDkcMf0ZrRq5VEKWpdJoGz/EE\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIN2fJUkC+U2N3+kYNxzru3WdXk4eKZ7iPwZ/3dTchpgboAoGCCqGSM49\nAwEHoUQDQgAETf+BJysjavfD3sTLelqkK4Z3uHygi+bPolZUROQIqlkipKAyKlYw\nu6YsssglqSIdSkx337R928+MkL9Vv91Yag==\n-----END EC PRIVATE KEY-----\n"}],
	"frontProxyCA": [{"cert": "-----BEGIN CERTIFICATE-----\nMIIBjjCCATSgAwIBAgIUKXA0IpuiQJ9hh/ET+K3Ohf+vUY8wCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMzUxMjMwMDAwMDAwWjAlMSMwIQYDVQQDExp3ZXRkb2NrIHNlcnZp\nY2Ugc2VydmljZWFhYTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABE3/gScrI2r3\nw97Ey3papCuGd7h8oIvmz6JWVETkCKpZIqSgMipWMLumLLLIJakiHUpMd9+0fdvP\njJC/Vb/dWGqjQjBAMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMBAf8EBTADAQH/MB0G\nA1UdDgQWBBT2mamjvmNnxwvf8s7dv/g22OOGADAKBggqhkjOPQQDAgNIADBFAiAh\neDWT4EmX+0v9dCr4s7z6HmAQRyCgGW1+b41cdlF4LQIhAMGP6C6jy7i59O4+X7iv\nDkcMf0ZrRq5VEKWpdJoGz/EE\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIN2fJUkC+U2N3+kYNxzru3WdXk4eKZ7iPwZ/3dTchpgboAoGCCqGSM49\nAwEHoUQDQgAETf+BJysjavfD3sTLelqkK4Z3uHygi+bPolZUROQIqlkipKAyKlYw\nu6YsssglqSIdSkx337R928+MkL9Vv91Yag==\n-----END EC PRIVATE KEY-----\n"}],
	"serviceAccount": [{"private": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIKO2y9hLzr87o8tOATXIC81z++5IOjKFx+kN7d7ys3u+oAoGCCqGSM49\nAwEHoUQDQgAEOwdFqgzbm4v2JBO5kdzfR0z8C5hedfjRG1EImTeIEGzz8o6uaKNp\ngUVRMjeLdMzMYXzPzWneR3luJlOlZ8Ot2Q==\n-----END EC PRIVATE KEY-----\n", "public": "-----BEGIN PUBLIC KEY-----\nMFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEOwdFqgzbm4v2JBO5kdzfR0z8C5he\ndfjRG1EImTeIEGzz8o6uaKNpgUVRMjeLdMzMYXzPzWneR3luJlOlZ8Ot2Q==\n-----END PUBLIC KEY-----\n"}],
	"encryption": [{"name": "keyaaaaaaa", "secret": "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="}],
	"leaves": {"admin": {"cert": "-----BEGIN CERTIFICATE-----\nMIIBrjCCAVSgAwIBAgIUZSLFtnTNugUBXZKhjsigmPmMOhQwCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMjcwMTAxMDAwMDAwWjAxMRcwFQYDVQQKEw5zeXN0ZW06bWFzdGVy\nczEWMBQGA1UEAxMNd2V0ZG9jazphZG1pbjBZMBMGByqGSM49AgEGCCqGSM49AwEH\nA0IABEhxdHrwpirmqVxk3IYSnOnzNcD4b2LLxYnny+uH2fLIy4eLDisqq5E0BcbN\nZEHjv2VcNXlQr9nra6PRKujc1o2jVjBUMA4GA1UdDwEB/wQEAwIHgDATBgNVHSUE\nDDAKBggrBgEFBQcDAjAMBgNVHRMBAf8EAjAAMB8GA1UdIwQYMBaAFPaZqaO+Y2fH\nC9/yzt2/+DbY44YAMAoGCCqGSM49BAMCA0gAMEUCIDQNv8J+AZKRTiRoFrgmY1L8\nx0x/u1FRItzxArWdQpqPAiEAvoSPtEQsC7pDOfB2VHDPPbP6PrtYID99f+uGECCk\nhSE=\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIMJBZMPxIvMygxaI172js9+ccrBNwRXkXm90bso4+cS8oAoGCCqGSM49\nAwEHoUQDQgAESHF0evCmKuapXGTchhKc6fM1wPhvYsvFiefL64fZ8sjLh4sOKyqr\nkTQFxs1kQeO/ZVw1eVCv2etro9Eq6NzWjQ==\n-----END EC PRIVATE KEY-----\n"}}
}`

func TestFrozenKeysOpen(t *testing.T) {
	read := func(text string) (StoredKeys, error) {
		api := secrets{
			all: map[string]*corev1.Secret{"wetdock-system/keys-clusteraaa": {Data: map[string][]byte{"keys.json": []byte(text)}}},
		}
		return (&Client{Client: secrets{}, APIReader: api}).Keys(t.Context(), "clusteraaa") // The cache is behind.
	}
	k, err := read(frozenKeys)
	if err != nil {
		t.Fatal(err)
	}
	if want := []plane.EncryptionKey{
		{Name: "keyaaaaaaa", Secret: []byte("0123456789abcdef0123456789abcdef")},
	}; !reflect.DeepEqual(k.Encryption, want) ||
		k.ServiceAccount[0].Private == "" || pki.CheckPublicKey(k.ServiceAccount[0].Public) != nil {
		t.Errorf("read %+v and %+v", k.Encryption, k.ServiceAccount)
	}
	renewed, _, err := k.Renew(plane.Spec{
		ID: "clusteraaa", ServiceRange: netip.MustParsePrefix("10.96.0.0/16"),
	}, k.CA, time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC))
	if err != nil || renewed.Leaves[plane.LeafAdmin] != k.Leaves["admin"] {
		t.Errorf("the keys cannot sign, or the admin's certificate was not kept: %v", err)
	}
	for text, want := range map[string]string{
		frozenKeys[:100]: "is damaged", "{}": "incomplete", strings.Replace(frozenKeys, `"format": 1`, `"format": 99`, 1): "newer wetdock",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestGrantNeedsTheSecret(t *testing.T) {
	api := secrets{all: map[string]*corev1.Secret{}}
	r := &Client{Client: api, APIReader: api}
	expires := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	issued, forged := jointoken.New("serviceaaa", "door:1", jointoken.Pin{},
		expires), jointoken.New("serviceaaa", "door:1", jointoken.Pin{}, expires)
	if err := r.SaveToken(t.Context(), issued, "clusteraaa", "machineaaa"); err != nil {
		t.Fatal(err)
	}
	issued.Expires = expires.AddDate(1, 0, 0) // The token's holder can rewrite this field.
	if got, err := r.Grant(t.Context(), issued); err != nil || got != (Grant{issued.ID, "clusteraaa", "machineaaa", expires}) {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, forged.ID = range []string{forged.ID, issued.ID} {
		if _, err := r.Grant(t.Context(), forged); !errors.Is(err, ErrNotFound) {
			t.Errorf("%v with another secret: %v", forged, err)
		}
	}
}

func TestLoginIn(t *testing.T) {
	docker := func(auths string) map[string][]byte {
		return map[string][]byte{".dockerconfigjson": []byte("\ufeff{\"auths\":\r\n{" + auths + "}}")}
	}
	for name, c := range map[string]struct {
		data map[string][]byte
		host string
		want Login
	}{
		"from files": {
			map[string][]byte{"username": []byte("u\r\n"), "password": []byte(" p \r\n")}, "r.example", Login{"u", " p "},
		},
		"no user":             {map[string][]byte{"password": []byte("p")}, "r.example", Login{}},
		"Docker's fields":     {docker(`"R.example:5000":{"username":"u","password":"p"}`), "r.example:5000", Login{"u", "p"}},
		"Docker Hub, a colon": {docker(`"https://index.docker.io/v1/":{"auth":"dTpwOnE="}`), "docker.io", Login{"u", "p:q"}},
		"a proxy's URL":       {docker(`"p.example:3128":{"auth":"dTpw"}`), "http://p.example:3128/", Login{"u", "p"}},
		"another port":        {docker(`"r.example":{"auth":"dTpw"}`), "r.example:5000", Login{}},
		"a look-alike":        {docker(`"docker.io":{"auth":"dTpw"}`), "notdocker.io", Login{}},
		"kept by a helper":    {docker(`"r.example":{}`), "r.example", Login{}},
		"damaged":             {docker(`"r.example":`), "r.example", Login{}},
	} {
		if got, ok := loginIn(c.data, c.host); got != c.want || ok != (c.want != Login{}) {
			t.Errorf("%s: got %+v, %t", name, got, ok)
		}
	}
}

func TestLoginIsTheSameEachTime(t *testing.T) {
	data := map[string][]byte{".dockerconfigjson": []byte(`{"auths":{"https://index.docker.io/v1/":{"auth":"dTpw"},
		"https://index.docker.io/v1/access-token":{"auth":"dTph"},"docker.io":{}}}`)}
	for range 100 {
		if got, _ := loginIn(data, "docker.io"); got != (Login{"u", "p"}) {
			t.Fatalf("got %+v", got)
		}
	}
}
