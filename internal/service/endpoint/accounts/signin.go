package accounts

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxSignInSize limits the body of a request from an unauthenticated client.
const maxSignInSize = 16 << 10

var errTooManyFailures = httpapi.Errorf(http.StatusTooManyRequests, "too many sign-ins from this address have failed; wait a minute, and try again")

// forSignIn admits unauthenticated clients, and limits the rate of failed sign-ins.
func (h *handlers) forSignIn(next httpapi.Handler) httpapi.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if h.failures.Blocked(r.RemoteAddr, time.Now()) {
			w.Header().Set("Retry-After", strconv.Itoa(int(signin.FailurePeriod.Seconds())))
			return errTooManyFailures
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxSignInSize)
		entry := httpapi.AuditEntry(r)
		entry.Verb, entry.Resource = "create", "signins"
		err := next(w, r)
		if err != nil {
			h.failures.Fail(r.RemoteAddr, time.Now())
		}
		return err
	}
}

func (h *handlers) signIn(w http.ResponseWriter, r *http.Request) error {
	t, err := httpapi.BearerToken(r)
	if err != nil {
		return httpapi.Errorf(http.StatusUnauthorized, "this needs an invitation, or a token for CI")
	}
	login, err := h.Logins.Check(r.Context(), t, time.Now())
	if err == nil && login.Kind == signin.Invitation {
		err = h.Logins.Consume(r.Context(), login)
	}
	httpapi.AuditEntry(r).Detail = string(login.Kind)
	switch expired, isExpired := errors.AsType[signin.ExpiredError](err); {
	case isExpired:
		return httpapi.Errorf(http.StatusUnauthorized, "this invitation or token %v; ask for a new one", expired)
	case errors.Is(err, signin.ErrUnknown):
		return httpapi.Errorf(http.StatusUnauthorized, "this invitation or token was used already, was withdrawn, or is one for wetdock node join; ask for a new one")
	case err != nil:
		return err
	case login.Kind == signin.Invitation:
		return h.openSession(w, r, login.User, login.SessionLifetime)
	}
	httpapi.AuditEntry(r).Namespace = login.Project
	return h.replySignedIn(w, r, login.User, t)
}

func (h *handlers) openSession(w http.ResponseWriter, r *http.Request, user string, life time.Duration) error {
	t, err := h.Logins.Issue(r.Context(), signin.Login{Kind: signin.Session, User: user, Expires: time.Now().Add(life)})
	if err != nil {
		return err
	}
	return h.replySignedIn(w, r, user, t)
}

func (h *handlers) replySignedIn(w http.ResponseWriter, r *http.Request, user string, t jointoken.Token) error {
	httpapi.AuditEntry(r).User = user
	return httpapi.Reply(w, userapi.SignIn{
		Token: t.Reveal(), User: user, Expires: t.Expires, ServiceID: h.ServiceID, CA: h.UserCA + h.ServiceCA.Bundle(),
	})
}

func (h *handlers) beginOIDC(w http.ResponseWriter, r *http.Request) error {
	httpapi.AuditEntry(r).Verb = "" // Nothing has happened yet.
	var flow userapi.Flow
	if err := httpapi.Read(w, r, &flow); err != nil {
		return err
	}
	url, err := h.OIDC.Begin(r.Context(), flow, userapi.LoginRedirect)
	if err != nil {
		return httpapi.Errorf(http.StatusConflict, "%v", err)
	}
	return httpapi.Reply(w, userapi.Redirect{URL: url})
}

func (h *handlers) finishOIDC(w http.ResponseWriter, r *http.Request) error {
	var flow userapi.Flow
	if err := httpapi.Read(w, r, &flow); err != nil {
		return err
	}
	user, err := h.OIDC.Finish(r.Context(), flow, userapi.LoginRedirect)
	entry := httpapi.AuditEntry(r)
	entry.User, entry.Detail = user.Name, "provider"
	if err != nil {
		return httpapi.Errorf(http.StatusUnauthorized, "%v", err)
	}
	return h.openSession(w, r, user.Name, userapi.ProviderSignInTTL)
}

// signOut does not revoke a token for CI, because other jobs use it too.
func (h *handlers) signOut(_ http.ResponseWriter, r *http.Request) error {
	login, err := h.Guard.Login(r)
	if err != nil || login.Kind == signin.Robot {
		return err
	}
	entry := httpapi.AuditEntry(r)
	entry.User, entry.Verb, entry.Resource = login.User, "delete", "signins"
	if err := h.Logins.Consume(r.Context(), login); !errors.Is(err, signin.ErrUnknown) {
		return err
	}
	return nil
}
