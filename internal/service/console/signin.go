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
	linkLife    = 10 * time.Minute
	sessionLife = 12 * time.Hour
)

// NewLink makes a link that signs who in once. Its secret is in the fragment, which a browser sends to no server.
func (c *Console) NewLink(ctx context.Context, who users.Person) (userapi.ConsoleLink, error) {
	expires := time.Now().Add(linkLife).Truncate(time.Second)
	secret, err := c.Sessions.Issue(ctx, session.Link, who, expires)
	return userapi.ConsoleLink{URL: "https://" + c.Address + "/sign-in#" + secret, Person: who.Name, Expires: expires}, err
}

// cookie is named for the service, since a browser keeps one set for all ports of a host. It outlasts its session, and so can tell of its end.
func (c *Console) cookie(secret string) *http.Cookie {
	sum := sha256.Sum256([]byte(c.Address))
	cookie := &http.Cookie{
		Name: fmt.Sprintf("__Host-wetdock-%x", sum[:4]), Value: secret, Path: "/", MaxAge: -1,
		Secure: true, HttpOnly: true, SameSite: http.SameSiteLaxMode,
	}
	if secret != "" {
		cookie.MaxAge = int(2 * sessionLife / time.Second)
	}
	return cookie
}

// sessionCookie is for the session's path alone, if it has one.
func (v *visit) sessionCookie(secret string) *http.Cookie {
	cookie := v.console.cookie(secret)
	if v.Base != "" {
		cookie.Name, cookie.Path = strings.Replace(cookie.Name, "__Host-", "__Secure-", 1), v.Base+"/"
	}
	return cookie
}

// identify sends whoever has no session to the sign-in page.
func (v *visit) identify() error {
	query := url.Values{}
	if v.r.Method == http.MethodGet && v.r.URL.Path != "/" {
		query.Set("next", v.r.URL.RequestURI())
	}
	if v.scope = v.Base; v.scope == "" {
		var err error
		if v.scope, err = v.addressScope(); err != nil {
			return err
		}
	}
	if cookie, err := v.r.Cookie(v.sessionCookie("").Name); err == nil && v.scope != "" {
		who, err := v.console.Sessions.In(v.scope).Find(v.ctx, session.Session, cookie.Value, v.Now)
		if err == nil {
			v.Person, v.secret, v.ctx = who, cookie.Value, users.With(v.ctx, who)
			v.console.Recognise(v.r)
			return nil
		}
		if whyNot(err) == "" {
			return err
		}
		query.Set("ended", "expired")
	}
	return v.redirect(strings.TrimSuffix("/sign-in?"+query.Encode(), "?"))
}

// CSRF is what the session's forms carry, and another site cannot know.
func (v *visit) CSRF() string {
	mac := hmac.New(sha256.New, []byte(v.secret))
	mac.Write([]byte("form"))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// MayResume reports whether the sign-in page may send a browser that has a session's path back there.
func (v *visit) MayResume() bool { return v.r.Pattern == "GET /sign-in" && !v.Form.Has("ended") }

func (v *visit) signInPage() error {
	return v.show(http.StatusOK, "sign-in", "Sign in", nil)
}

func (v *visit) signIn() error {
	typed := strings.ToLower(v.Form.Get("link"))
	secret := strings.Trim(typed[strings.LastIndex(typed, "#")+1:], `"'<>`)
	v.Form.Del("link") // It goes into no page.
	if v.console.failures.Blocked(v.r.RemoteAddr, v.Now) {
		return v.tooOften()
	}
	who, err := v.console.Sessions.Find(v.ctx, session.Link, secret, v.Now)
	if err == nil {
		err = v.console.Sessions.End(v.ctx, session.Link, secret)
	}
	if why := whyNot(err); why != "" {
		v.console.failures.Fail(v.r.RemoteAddr, v.Now)
		v.note(userapi.AuditEntry{Verb: "create", Resource: "signins", Code: http.StatusUnauthorized})
		v.Form.wrong("link", why)
		return v.show(http.StatusForbidden, "sign-in", "Sign in", nil)
	} else if err != nil {
		return err
	}
	return v.begin(who, v.Form.Get("next"))
}

func (v *visit) tooOften() error {
	v.w.Header().Set("Retry-After", fmt.Sprint(signin.FailurePeriod.Seconds()))
	v.Form.Problem = "There were too many attempts to sign in from your address. Wait a minute, then try again."
	return v.show(http.StatusTooManyRequests, "sign-in", "Sign in", nil)
}

// begin starts a session for a person who has proven who they are.
func (v *visit) begin(who users.Person, next string) error {
	scope, err := v.addressScope()
	if err != nil {
		return err
	}
	if v.Base = ""; scope == "" {
		scope = newSessionPath()
		v.Base = scope
	}
	secret, err := v.console.Sessions.In(scope).Issue(v.ctx, session.Session, who, v.Now.Add(sessionLife))
	if err != nil {
		return err
	}
	v.note(userapi.AuditEntry{User: who.Name, Verb: "create", Resource: "signins", Code: http.StatusOK})
	http.SetCookie(v.w, v.sessionCookie(secret))
	// Only a page of the console may come next.
	if !strings.HasPrefix(next, "/projects/") || strings.ContainsAny(next, `\`) || strings.Contains(next, "..") {
		next = "/"
	}
	return v.redirect(v.Base + next)
}

// whyNot is empty unless err says that a secret admits nobody.
func whyNot(err error) string {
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

func (v *visit) signOut() error {
	if err := v.console.Sessions.In(v.scope).End(v.ctx, session.Session, v.secret); err != nil && whyNot(err) == "" {
		return err
	}
	http.SetCookie(v.w, v.sessionCookie(""))
	return v.redirect("/sign-in?ended=signed-out")
}
