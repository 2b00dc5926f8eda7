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

// Provider is the host of the operator's OpenID Connect provider, or empty if there is none.
func (v *visit) Provider() string {
	settings, err := v.console.OIDC.Settings(v.ctx)
	if issuer, bad := url.Parse(settings.Issuer); err == nil && bad == nil {
		return issuer.Hostname()
	}
	return ""
}

// flowCookie ties a sign-in at the provider to the browser that began it.
func (c *Console) flowCookie(value string) *http.Cookie {
	cookie := c.cookie(value)
	if cookie.Name += "-flow"; value != "" {
		cookie.MaxAge = int(linkLife.Seconds())
	}
	return cookie
}

// callback has the name by which the browser came, which holds the cookie. The provider accepts only those that are registered.
func (v *visit) callback() string { return "https://" + v.r.Host + userapi.ConsoleRedirect }

// toProvider answers a link and not a form, which the pages' policy would keep from leading elsewhere.
func (v *visit) toProvider() error {
	if v.console.failures.Blocked(v.r.RemoteAddr, v.Now) {
		return v.tooOften()
	}
	flow := userapi.Flow{Secret: oauth2.GenerateVerifier()}
	page, err := v.console.OIDC.Begin(v.ctx, flow, v.callback())
	if err != nil {
		return v.turnAway(users.Person{}, err)
	}
	http.SetCookie(v.w, v.console.flowCookie(url.Values{"secret": {flow.Secret}, "next": {v.Form.Get("next")}}.Encode()))
	http.Redirect(v.w, v.r, page, http.StatusSeeOther)
	return nil
}

func (v *visit) fromProvider() error {
	if v.console.failures.Blocked(v.r.RemoteAddr, v.Now) {
		return v.tooOften()
	}
	var begun url.Values
	if cookie, err := v.r.Cookie(v.console.flowCookie("").Name); err == nil {
		begun, _ = url.ParseQuery(cookie.Value) // A damaged one has no secret.
	}
	flow := userapi.Flow{Secret: begun.Get("secret"), Code: v.Form.Get("code")}
	if flow.Secret == "" || subtle.ConstantTimeCompare([]byte(flow.State()), []byte(v.Form.Get("state"))) != 1 {
		return v.turnAway(users.Person{}, errors.New("this sign-in has expired, or began in another browser; start again"))
	}
	http.SetCookie(v.w, v.console.flowCookie(""))
	if refusal := v.Form.Get("error"); refusal != "" {
		return v.turnAway(users.Person{}, fmt.Errorf("the provider refuses: %.80s %.200s", refusal, v.Form.Get("error_description")))
	}
	who, err := v.console.OIDC.Finish(v.ctx, flow, v.callback())
	if err != nil {
		return v.turnAway(who, err)
	}
	return v.begin(who, begun.Get("next"))
}

func (v *visit) turnAway(who users.Person, why error) error {
	v.console.failures.Fail(v.r.RemoteAddr, v.Now)
	v.note(userapi.AuditEntry{User: who.Name, Verb: "create", Resource: "signins", Code: http.StatusUnauthorized})
	text := strings.TrimSpace(why.Error())
	v.Form.Problem = strings.ToUpper(text[:1]) + text[1:] + "."
	return v.show(http.StatusForbidden, "sign-in", "Sign in", nil)
}
