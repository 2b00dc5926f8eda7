package accounts

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (h *handlers) setProvider(w http.ResponseWriter, r *http.Request) error {
	var p userapi.Provider
	if err := httpapi.Read(w, r, &p); err != nil {
		return err
	}
	p, err := h.OIDC.Set(r.Context(), p)
	if err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	return h.replyProvider(w, p)
}

func (h *handlers) provider(w http.ResponseWriter, r *http.Request) error {
	p, err := h.OIDC.Settings(r.Context())
	if errors.Is(err, signin.ErrNoProvider) {
		return httpapi.Errorf(http.StatusNotFound, "the service has no OpenID Connect provider; name one with wetdock oidc set")
	} else if err != nil {
		return err
	}
	return h.replyProvider(w, p)
}

func (h *handlers) removeProvider(_ http.ResponseWriter, r *http.Request) error {
	return h.OIDC.Remove(r.Context())
}

func (h *handlers) replyProvider(w http.ResponseWriter, p userapi.Provider) error {
	p.ClientSecret = ""
	return httpapi.Reply(w, userapi.ProviderInfo{Provider: p, Login: h.loginCommand()})
}

// loginCommand returns the command that signs a user in through the provider. It has a token's address and pin, but no secret.
func (h *handlers) loginCommand() string {
	t := h.NewToken(time.Time{})
	return fmt.Sprintf("wetdock login https://%s --pin %v", t.FrontDoor, t.CA)
}
