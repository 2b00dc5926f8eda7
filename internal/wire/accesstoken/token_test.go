package accesstoken

import (
	"encoding/base64"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire/users"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTokenIsValidForOnePlaneUntilItExpires(t *testing.T) {
	now, ada := time.Now(), users.User{Name: "ada", Groups: []string{Viewers}}
	ca, other := must(pki.NewAuthority("ca", now)), must(pki.NewAuthority("ca", now))
	text := must(Issue(must(ca[0].TLS()).PrivateKey, "planeaaaaa", ada, now))
	if got, err := Verify(text, []byte(other.Bundle()+ca.Bundle()), "planeaaaaa", now.Add(TTL-time.Second)); err != nil || !cmp.Equal(got, ada) {
		t.Errorf("a valid token gives %v, %v", got, err)
	}
	parts, encode := strings.Split(text, "."), base64.RawURLEncoding.EncodeToString
	raised := strings.Replace(string(must(base64.RawURLEncoding.DecodeString(parts[1]))), Viewers, Members, 1)
	for name, c := range map[string]struct {
		text, bundle, plane string
		after               time.Duration
	}{
		"expired":         {text, ca.Bundle(), "planeaaaaa", TTL + time.Second},
		"another plane":   {text, ca.Bundle(), "planebbbbb", 0},
		"another service": {text, other.Bundle(), "planeaaaaa", 0},
		"no bundle":       {text, "", "planeaaaaa", 0},
		"another group":   {parts[0] + "." + encode([]byte(raised)) + "." + parts[2], ca.Bundle(), "planeaaaaa", 0},
		"unsigned":        {encode([]byte(`{"alg":"none"}`)) + "." + parts[1] + ".", ca.Bundle(), "planeaaaaa", 0},
		"empty":           {"", ca.Bundle(), "planeaaaaa", 0},
	} {
		if got, err := Verify(c.text, []byte(c.bundle), c.plane, now.Add(c.after)); !errors.Is(err, ErrInvalid) || got.Name != "" {
			t.Errorf("%s: %v, %v", name, got, err)
		}
	}
}
