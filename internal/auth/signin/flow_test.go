package signin

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// mockProvider signs in the subject "1". inToken holds further claims of the ID token, and userInfo is that endpoint's response.
func mockProvider(t *testing.T, flow userapi.Flow, inToken, userInfo string) *discoveredProvider {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	mux.Handle("/keys", &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: public, KeyID: "key", Algorithm: oidc.EdDSA}}})
	mux.HandleFunc("/userinfo", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, userInfo) })
	mux.HandleFunc("/token", func(w http.ResponseWriter, _ *http.Request) {
		claims := fmt.Sprintf(`{"iss": %q, "aud": "wetdock", "sub": "1", "nonce": %q, "exp": %d, %s}`,
			server.URL, flow.Nonce(), time.Now().Add(time.Hour).Unix(), inToken)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{
			"access_token": "a", "id_token": oidctest.SignIDToken(private, "key", oidc.EdDSA, claims),
		})
	})
	config := oidc.ProviderConfig{
		IssuerURL: server.URL, TokenURL: server.URL + "/token", UserInfoURL: server.URL + "/userinfo",
		JWKSURL: server.URL + "/keys", Algorithms: []string{oidc.EdDSA},
	}
	return &discoveredProvider{settings: userapi.Provider{ClientID: "wetdock", Claim: "email"}, provider: config.NewProvider(t.Context())}
}

func TestWhereProvidersSayThatAnAddressIsVerified(t *testing.T) {
	const ada = `"email": "ada@example.com"`
	for name, c := range map[string]struct{ inToken, userInfo, want string }{
		"in the ID token":          {ada + `, "email_verified": true`, `{}`, "ada@example.com"},
		"Okta":                     {ada, `{"sub": "1", ` + ada + `, "email_verified": true}`, "ada@example.com"},
		"Entra ID with xms_edov":   {ada + `, "xms_edov": true`, `{"sub": "1", ` + ada + `}`, "ada@example.com"},
		"Entra ID without":         {ada, `{"sub": "1", ` + ada + `}`, "the provider has not verified"},
		"Entra ID, a foreign name": {ada + `, "xms_edov": false`, `{"sub": "1", ` + ada + `}`, "the provider has not verified"},
		"a no in the ID token": {
			ada + `, "email_verified": false, "xms_edov": true`,
			`{"sub": "1", ` + ada + `, "email_verified": true}`, "the provider has not verified",
		},
		"for another address":       {ada, `{"sub": "1", "email": "eve@example.com", "email_verified": true}`, "eve@example.com"},
		"for another user":          {ada, `{"sub": "2", ` + ada + `, "email_verified": true}`, "the provider has not verified"},
		"for no particular address": {ada, `{"sub": "1", "email_verified": true}`, "the provider gives no claim"},
	} {
		t.Run(name, func(t *testing.T) {
			flow := userapi.Flow{Secret: strings.Repeat("s", minSecretLength), Code: "code"}
			claims, err := mockProvider(t, flow, c.inToken, c.userInfo).claims(t.Context(), flow, userapi.LoginRedirect)
			if err != nil {
				t.Fatal(err)
			}
			got, err := userName(claims, "email")
			if err != nil {
				got = err.Error()
			}
			if !strings.HasPrefix(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
