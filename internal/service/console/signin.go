//go:build linux

package console

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/wetdock/wetdock/internal/auth/session"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

const (
	linkLifetime    = 10 * time.Minute
	sessionLifetime = 12 * time.Hour
)

// NewLink creates a link that signs a user in once. Its secret is in the fragment, which a browser never sends to a server.
func (c *Console) NewLink(ctx context.Context, who users.User) (userapi.ConsoleLink, error) {
	expires := time.Now().Add(linkLifetime).Truncate(time.Second)
	secret, err := c.Sessions.Issue(ctx, session.Link, who, expires)
	return userapi.ConsoleLink{URL: "https://" + c.Address + "/sign-in#" + secret, Person: who.Name, Expires: expires}, err
}

// cookie has a name that is unique to the service, since a browser shares cookies among all ports of a host. It
// outlasts its session, so that the console can report that the session has expired.
func (c *Console) cookie(secret string) *http.Cookie {
	sum := sha256.Sum256([]byte(c.Address))
	cookie := &http.Cookie{
		Name: fmt.Sprintf("__Host-wetdock-%x", sum[:4]), Value: secret, Path: "/", MaxAge: -1,
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	if secret != "" {
		cookie.MaxAge = int(2 * sessionLifetime / time.Second)
	}
	return cookie
}

// sessionCookie is limited to the session's path, if there is one.
func (v *pageView) sessionCookie(secret string) *http.Cookie {
	cookie := v.console.cookie(secret)
	if v.Base != "" {
		cookie.Name, cookie.Path = strings.Replace(cookie.Name, "__Host-", "__Secure-", 1), v.Base+"/"
	}
	return cookie
}

// authenticate redirects a client without a session to the sign-in page.
func (v *pageView) authenticate() error {
	query := url.Values{}
	if v.r.Method == http.MethodGet && v.r.URL.Path != "/" {
		query.Set("next", v.r.URL.RequestURI())
	}
	v.scope = v.Base
	if v.scope == "" {
		var err error
		v.scope, err = v.addressScope()
		if err != nil {
			return err
		}
	}
	if cookie, err := v.r.Cookie(v.sessionCookie("").Name); err == nil && v.scope != "" {
		who, err := v.console.Sessions.WithScope(v.scope).Find(v.ctx, session.Session, cookie.Value, v.Now)
		if err == nil {
			v.User = who
			v.secret = cookie.Value
			v.ctx = users.With(v.ctx, who)
			v.console.OnAuthenticated(v.r)
			return nil
		}
		if rejectionMessage(err) == "" {
			return err
		}
		query.Set("ended", "expired")
	}
	return v.redirect(strings.TrimSuffix("/sign-in?"+query.Encode(), "?"))
}

// CSRF returns the token that the session's forms carry, which another site cannot know.
func (v *pageView) CSRF() string {
	mac := hmac.New(sha256.New, []byte(v.secret))
	mac.Write([]byte("form"))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// MayResume reports whether the sign-in page may send a browser that has a session's path back there.
func (v *pageView) MayResume() bool { return v.r.Pattern == "GET /sign-in" && !v.Form.Has("ended") }

func (v *pageView) signInPage() error {
	return v.show(http.StatusOK, "sign-in", "Sign in", nil)
}

func (v *pageView) signIn() error {
	typed := strings.ToLower(v.Form.Get("link"))
	secret := strings.Trim(typed[strings.LastIndex(typed, "#")+1:], `"'<>`)
	v.Form.Del("link") // The secret must not appear in any page.
	if v.console.failures.Blocked(v.r.RemoteAddr, v.Now) {
		return v.tooManyAttempts()
	}
	who, err := v.console.Sessions.Find(v.ctx, session.Link, secret, v.Now)
	if err == nil {
		err = v.console.Sessions.Revoke(v.ctx, session.Link, secret)
	}
	if why := rejectionMessage(err); why != "" {
		v.console.failures.Fail(v.r.RemoteAddr, v.Now)
		v.audit(userapi.AuditEntry{Verb: "create", Resource: "signins", Code: http.StatusUnauthorized})
		v.Form.setError("link", why)
		return v.show(http.StatusForbidden, "sign-in", "Sign in", nil)
	} else if err != nil {
		return err
	}
	return v.startSession(who, v.Form.Get("next"))
}

func (v *pageView) tooManyAttempts() error {
	v.w.Header().Set("Retry-After", fmt.Sprint(signin.FailurePeriod.Seconds()))
	v.Form.Problem = "There were too many attempts to sign in from your address. Wait a minute, then try again."
	return v.show(http.StatusTooManyRequests, "sign-in", "Sign in", nil)
}

// startSession starts a session for an authenticated user.
func (v *pageView) startSession(who users.User, next string) error {
	scope, err := v.addressScope()
	if err != nil {
		return err
	}
	v.Base = ""
	if scope == "" {
		scope = newSessionPath()
		v.Base = scope
	}
	secret, err := v.console.Sessions.WithScope(scope).Issue(v.ctx, session.Session, who, v.Now.Add(sessionLifetime))
	if err != nil {
		return err
	}
	v.audit(userapi.AuditEntry{User: who.Name, Verb: "create", Resource: "signins", Code: http.StatusOK})
	http.SetCookie(v.w, v.sessionCookie(secret))
	// Redirect only to a page of the console.
	if !strings.HasPrefix(next, "/projects/") || strings.ContainsAny(next, `\`) || strings.Contains(next, "..") {
		next = "/"
	}
	return v.redirect(v.Base + next)
}

// rejectionMessage returns "" unless err means that a secret was rejected.
func rejectionMessage(err error) string {
	switch {
	case errors.Is(err, session.ErrExpired):
		return "This link has expired. Run wetdock console for a new one."
	case errors.Is(err, session.ErrUnknown):
		return "This link was already used, or is not from this service. Run wetdock console for a new one."
	case errors.Is(err, session.ErrMalformed):
		return "This is not a whole sign-in link. Paste all that wetdock console prints."
	}
	return ""
}

func (v *pageView) signOut() error {
	if err := v.console.Sessions.WithScope(v.scope).Revoke(v.ctx, session.Session, v.secret); err != nil && rejectionMessage(err) == "" {
		return err
	}
	http.SetCookie(v.w, v.sessionCookie(""))
	return v.redirect("/sign-in?ended=signed-out")
}
