package state

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/wire"
)

// frozen is the first format of machine.json. An agent that cannot open it is lost to its cluster.
const frozen = `{
	"format": 1,
	"frontDoor": "door.example:7443",
	"serviceCA": "-----BEGIN CERTIFICATE-----\nMIIBjjCCATSgAwIBAgIUKXA0IpuiQJ9hh/ET+K3Ohf+vUY8wCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMzUxMjMwMDAwMDAwWjAlMSMwIQYDVQQDExp3ZXRkb2NrIHNlcnZp\nY2Ugc2VydmljZWFhYTBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABE3/gScrI2r3\nw97Ey3papCuGd7h8oIvmz6JWVETkCKpZIqSgMipWMLumLLLIJakiHUpMd9+0fdvP\njJC/Vb/dWGqjQjBAMA4GA1UdDwEB/wQEAwIChDAPBgNVHRMBAf8EBTADAQH/MB0G\nA1UdDgQWBBT2mamjvmNnxwvf8s7dv/g22OOGADAKBggqhkjOPQQDAgNIADBFAiAh\neDWT4EmX+0v9dCr4s7z6HmAQRyCgGW1+b41cdlF4LQIhAMGP6C6jy7i59O4+X7iv\nDkcMf0ZrRq5VEKWpdJoGz/EE\n-----END CERTIFICATE-----\n",
	"pair": {"cert": "-----BEGIN CERTIFICATE-----\nMIIBwjCCAWigAwIBAgIUIK7yke/PDlrrvLTx9vyH4UxmwpIwCgYIKoZIzj0EAwIw\nJTEjMCEGA1UEAxMad2V0ZG9jayBzZXJ2aWNlIHNlcnZpY2VhYWEwHhcNMjUxMjMx\nMjMwMDAwWhcNMjcwMTAxMDAwMDAwWjBFMRkwFwYDVQQKExB3ZXRkb2NrOm1hY2hp\nbmVzMRMwEQYDVQQLEwpjbHVzdGVyYWFhMRMwEQYDVQQDEwptYWNoaW5lYWFhMFkw\nEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEubyXXCJFzkvFw0PXlD89r7cYXQIGxXCT\nD8f7nfXLg6ZMOI0CalUzmTvxtkkUuz9JALFTV+IChASUI2LTCSCo6KNWMFQwDgYD\nVR0PAQH/BAQDAgeAMBMGA1UdJQQMMAoGCCsGAQUFBwMCMAwGA1UdEwEB/wQCMAAw\nHwYDVR0jBBgwFoAU9pmpo75jZ8cL3/LO3b/4NtjjhgAwCgYIKoZIzj0EAwIDSAAw\nRQIgFPAEIQa3CN7HgZaN7AuHORomvVQgWPFZqs3o+7cNTh8CIQDuQqxzSlfh8UEH\n0tVXR+25QRQZfkMC7wGSO1uCMBaK6w==\n-----END CERTIFICATE-----\n", "key": "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEIA7lU3R1txjyOt57Ju92W1mFGJ/1G3gghau73L/K8W0koAoGCCqGSM49\nAwEHoUQDQgAEubyXXCJFzkvFw0PXlD89r7cYXQIGxXCTD8f7nfXLg6ZMOI0CalUz\nmTvxtkkUuz9JALFTV+IChASUI2LTCSCo6A==\n-----END EC PRIVATE KEY-----\n"}
}`

func TestFrozenIdentityOpens(t *testing.T) {
	dir := Dir(t.TempDir())
	if _, err := dir.ReadIdentity(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("before joining: %v", err)
	}
	read := func(text string) (Identity, error) {
		if err := os.WriteFile(filepath.Join(string(dir), "machine.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return dir.ReadIdentity()
	}
	id, errRead := read(frozen)
	who, errWho := id.IDs()
	_, errKey := id.Pair.TLS()
	if err := errors.Join(errRead, errWho, errKey); err != nil {
		t.Fatal(err)
	}
	if who != (wire.Identity{ClusterID: "clusteraaa", MachineID: "machineaaa"}) || id.FrontDoor != "door.example:7443" || id.ServiceCA == "" {
		t.Errorf("read %+v at %q", who, id.FrontDoor)
	}
	if _, err := read(strings.Replace(frozen, `"format": 1`, `"format": 99`, 1)); err == nil ||
		!strings.Contains(err.Error(), "has format 99") {
		t.Errorf("a newer format: %v", err)
	}
}
