package supportbundle

import (
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	const key = "-----BEGIN EC PRIVATE KEY-----\nMHcCAQEEplanted\nAwEHoUQD==\n-----END EC PRIVATE KEY-----\n"
	var r Redactor
	r.Hide([]byte("open planted sesame\n"))
	r.Hide([]byte("true"))
	for _, text := range []string{
		key, strings.ReplaceAll(key, "\n", `\n`), key[31:], key[:50], "client-key-data: LS0tLS1CRUdJTiBplanted",
		"got eyJhbGciOiJFUzI1NiJ9.eyJplanted.planted-_ here", "join wetdock1.AAAAAAAAAAAAAAAAAAplanted", "AGE-SECRET-KEY-1planted",
		"http://ann:planted@proxy:3128", "Authorization: Basic YW5uOnplantedA==",
		"--db-password=planted", "password: planted", "token: 1planted",
		`{"secretAccessKey": "a \"planted\""}`, `msg="{\"token\":\"planted\"}"`, `PASSWORD="two planted"`, "?access_key=planted&x=1",
		"login failed for open planted sesame", base64.StdEncoding.EncodeToString([]byte("open planted sesame\n")),
	} {
		got := string(r.Redact([]byte(text)))
		if strings.Contains(got, "planted") || !strings.Contains(got, Removed) || json.Valid([]byte(text)) && !json.Valid([]byte(got)) {
			t.Errorf("%q becomes %q", text, got)
		}
	}
	for _, text := range []string{
		`secret "tls" not found`, "failed to fetch token: connection refused", "https://api.example:7443/a@b", "ready=true", "wetdock.io/v1",
		"-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----",
	} {
		if got := string(r.Redact([]byte(text))); got != text {
			t.Errorf("%q becomes %q", text, got)
		}
	}
}
