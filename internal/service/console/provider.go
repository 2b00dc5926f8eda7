//go:build linux

package console

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Provider returns the host of the operator's OpenID Connect provider, or "" if there is none.
func (v *pageView) Provider() string {
	settings, err := v.console.OIDC.Settings(v.ctx)
	if issuer, errURL := url.Parse(settings.Issuer); err == nil && errURL == nil {
		return issuer.Hostname()
	}
	return ""
}

// flowCookie ties a sign-in at the provider to the browser that began it.
func (c *Console) flowCookie(value string) *http.Cookie {
	cookie := c.cookie(value)
	cookie.Name += "-flow"
	if value != "" {
		cookie.MaxAge = int(linkLifetime.Seconds())
	}
	return cookie
}

// callback uses the host name that the browser asked for, which is the one that has the cookie. The
// provider accepts only registered names.
func (v *pageView) callback() string { return "https://" + v.r.Host + userapi.ConsoleRedirect }

// toProvider is reached by a link, not a form, because the content security policy forbids forms that lead to another site.
func (v *pageView) toProvider() error {
	if v.console.failures.Blocked(v.r.RemoteAddr, v.Now) {
		return v.tooManyAttempts()
	}
	flow := userapi.Flow{Secret: oauth2.GenerateVerifier()}
	page, err := v.console.OIDC.Begin(v.ctx, flow, v.callback())
	if err != nil {
		return v.rejectSignIn(users.User{}, err)
	}
	http.SetCookie(v.w, v.console.flowCookie(url.Values{"secret": {flow.Secret}, "next": {v.Form.Get("next")}}.Encode()))
	http.Redirect(v.w, v.r, page, http.StatusSeeOther)
	return nil
}

func (v *pageView) fromProvider() error {
	if v.console.failures.Blocked(v.r.RemoteAddr, v.Now) {
		return v.tooManyAttempts()
	}
	var begun url.Values
	if cookie, err := v.r.Cookie(v.console.flowCookie("").Name); err == nil {
		begun, _ = url.ParseQuery(cookie.Value) // A damaged cookie has no secret.
	}
	flow := userapi.Flow{Secret: begun.Get("secret"), Code: v.Form.Get("code")}
	if flow.Secret == "" || subtle.ConstantTimeCompare([]byte(flow.State()), []byte(v.Form.Get("state"))) != 1 {
		return v.rejectSignIn(users.User{}, errors.New("this sign-in has expired, or began in another browser; start again"))
	}
	http.SetCookie(v.w, v.console.flowCookie(""))
	if refusal := v.Form.Get("error"); refusal != "" {
		return v.rejectSignIn(users.User{}, fmt.Errorf("the provider refuses: %.80s %.200s", refusal, v.Form.Get("error_description")))
	}
	who, err := v.console.OIDC.Finish(v.ctx, flow, v.callback())
	if err != nil {
		return v.rejectSignIn(who, err)
	}
	return v.startSession(who, begun.Get("next"))
}

func (v *pageView) rejectSignIn(who users.User, why error) error {
	v.console.failures.Fail(v.r.RemoteAddr, v.Now)
	v.audit(userapi.AuditEntry{User: who.Name, Verb: "create", Resource: "signins", Code: http.StatusUnauthorized})
	text := strings.TrimSpace(why.Error())
	v.Form.Problem = strings.ToUpper(text[:1]) + text[1:] + "."
	return v.show(http.StatusForbidden, "sign-in", "Sign in", nil)
}
