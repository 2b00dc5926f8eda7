package endpoint

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// maxStranger bounds the body of a request from someone who is not known yet.
const maxStranger = 16 << 10

var errTooOften = refuse(http.StatusTooManyRequests, "too many sign-ins from this address have failed; wait a minute, and try again")

func bearerOf(r *http.Request) (jointoken.Token, error) {
	return jointoken.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// login checks the token of someone who has signed in. Others' failures at the same address do not lock them out.
func (s *Server) login(r *http.Request) (signin.Login, error) {
	t, err := bearerOf(r)
	if err != nil {
		return signin.Login{}, refuse(http.StatusUnauthorized, "this needs you to be signed in; see wetdock login")
	}
	login, err := s.Logins.Check(r.Context(), t, time.Now())
	switch expired, isExpired := errors.AsType[signin.ExpiredError](err); {
	case isExpired:
		err = refuse(http.StatusUnauthorized, "your sign-in %v; sign in again with wetdock login", expired)
	case errors.Is(err, signin.ErrUnknown), err == nil && login.Kind == signin.Invitation:
		err = refuse(http.StatusUnauthorized, "your sign-in was ended; sign in again with wetdock login")
	case err == nil:
		recognise(r)
	}
	return login, err
}

// forStranger limits the rate of failed sign-ins.
func (s *Server) forStranger(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if s.failures.Blocked(r.RemoteAddr, time.Now()) {
			w.Header().Set("Retry-After", strconv.Itoa(int(signin.FailurePeriod.Seconds())))
			return errTooOften
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxStranger)
		noteOf(r).Verb, noteOf(r).Resource = "create", "signins"
		err := next(w, r)
		if err != nil {
			s.failures.Fail(r.RemoteAddr, time.Now())
		}
		return err
	}
}

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) error {
	t, err := bearerOf(r)
	if err != nil {
		return refuse(http.StatusUnauthorized, "this needs an invitation, or a token for CI")
	}
	login, err := s.Logins.Check(r.Context(), t, time.Now())
	if err == nil && login.Kind == signin.Invitation {
		err = s.Logins.Use(r.Context(), login)
	}
	noteOf(r).Detail = string(login.Kind)
	switch expired, isExpired := errors.AsType[signin.ExpiredError](err); {
	case isExpired:
		return refuse(http.StatusUnauthorized, "this invitation or token %v; ask for a new one", expired)
	case errors.Is(err, signin.ErrUnknown):
		return refuse(http.StatusUnauthorized, "this invitation or token was used already, was withdrawn, or is one for wetdock node join; ask for a new one")
	case err != nil:
		return err
	case login.Kind == signin.Invitation:
		return s.openSession(w, r, login.User, login.Lasts)
	}
	noteOf(r).Namespace = login.Project
	return s.welcome(w, r, login.User, t)
}

func (s *Server) openSession(w http.ResponseWriter, r *http.Request, user string, life time.Duration) error {
	t, err := s.Logins.Issue(r.Context(), signin.Login{Kind: signin.Session, User: user, Expires: time.Now().Add(life)})
	if err != nil {
		return err
	}
	return s.welcome(w, r, user, t)
}

func (s *Server) welcome(w http.ResponseWriter, r *http.Request, user string, t jointoken.Token) error {
	noteOf(r).User = user
	return reply(w, userapi.SignIn{Token: t.Reveal(), User: user, Expires: t.Expires, ServiceID: s.Info.ID, CA: s.PeopleCA + s.ServiceCA.Bundle()})
}

func (s *Server) beginOIDC(w http.ResponseWriter, r *http.Request) error {
	noteOf(r).Verb = "" // Nothing has happened yet.
	var flow userapi.Flow
	if err := read(w, r, &flow); err != nil {
		return err
	}
	url, err := s.OIDC.Begin(r.Context(), flow, userapi.LoginRedirect)
	if err != nil {
		return refuse(http.StatusConflict, "%v", err)
	}
	return reply(w, userapi.Redirect{URL: url})
}

func (s *Server) finishOIDC(w http.ResponseWriter, r *http.Request) error {
	var flow userapi.Flow
	if err := read(w, r, &flow); err != nil {
		return err
	}
	who, err := s.OIDC.Finish(r.Context(), flow, userapi.LoginRedirect)
	if noteOf(r).User, noteOf(r).Detail = who.Name, "provider"; err != nil {
		return refuse(http.StatusUnauthorized, "%v", err)
	}
	return s.openSession(w, r, who.Name, userapi.ProviderSignInTTL)
}

// signOut leaves a token for CI as it is, since other jobs use it too.
func (s *Server) signOut(_ http.ResponseWriter, r *http.Request) error {
	login, err := s.login(r)
	if err != nil || login.Kind == signin.Robot {
		return err
	}
	note := noteOf(r)
	note.User, note.Verb, note.Resource = login.User, "delete", "signins"
	if err := s.Logins.Use(r.Context(), login); !errors.Is(err, signin.ErrUnknown) {
		return err
	}
	return nil
}
