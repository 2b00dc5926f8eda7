package accounts

import (
	"cmp"
	"net/http"
	"time"

	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

func (h *handlers) invite(w http.ResponseWriter, r *http.Request) error {
	var req userapi.InvitationRequest
	if err := httpapi.Read(w, r, &req); err != nil {
		return err
	}
	login := signin.Login{Kind: signin.Invitation, User: r.PathValue("user"), SessionLifetime: cmp.Or(req.Lasts, userapi.DefaultSignInTTL)}
	if err := users.CheckName(login.User); err != nil {
		return httpapi.Errorf(http.StatusBadRequest, "%v", err)
	}
	ttl := cmp.Or(req.TTL, userapi.DefaultInvitationTTL)
	if err := httpapi.CheckLifetimes(ttl, login.SessionLifetime); err != nil {
		return err
	}
	login.Expires = time.Now().Add(ttl)
	t, err := h.Logins.Issue(r.Context(), login)
	if err != nil {
		return err
	}
	return httpapi.Reply(w, httpapi.DescribeToken(t))
}

func (h *handlers) signOutUser(w http.ResponseWriter, r *http.Request) error {
	ended, err := h.Logins.Revoke(r.Context(), func(l signin.Login) bool { return l.User == r.PathValue("user") })
	if err != nil {
		return err
	}
	inBrowsers, err := h.EndConsoleSessions(r.Context(), r.PathValue("user"))
	if err != nil {
		return err
	}
	return httpapi.Reply(w, len(ended)+inBrowsers)
}
