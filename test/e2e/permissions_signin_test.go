//go:build e2e && linux

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/test/rig"
)

// newClientNetwork returns a network namespace with its own address, so that its failed sign-ins count against no other test.
func (w *tenancy) newClientNetwork(t *testing.T, number int) *nstest.Host {
	return w.newOffice(t, number).router
}

func (w *tenancy) testInvitations(t *testing.T) {
	at := w.newClientNetwork(t, 41)
	l, other := newLaptop(t, at), newLaptop(t, at)
	stale := rig.Get[userapi.TokenInfo](t, w.Wetdock, "invite", "viewer", "--ttl", "1s")
	invitation := w.Wetdock.Run(t, "invite", "viewer")
	assertFails(t, w.Wetdock.WithInput(invitation).Try("login"), "holds the operator's credentials")
	assertFails(t, l.wetdock.Try("login", invitation[:len(invitation)-3]), "mistyped or cut short")
	assertMatches(t, l.wetdock.Run(t, "login", invitation, "--project", tenantProject), "project store, where you have the role viewer")
	assertFails(t, other.wetdock.WithInput(invitation).Try("login"), "used already")
	time.Sleep(time.Until(stale.Expires))
	assertFails(t, other.wetdock.WithInput(stale.Token).Try("login"), `invitation or token expired at \d{4}-`)
	assertFails(t, w.laptops["admin"].wetdock.Try("invite", "member"), "it is for the operator")

	// Failed sign-ins block an address for a while, except for users there who are already signed in.
	eventually(t, func() error { return failed(other.wetdock.WithInput(invitation).Try("login"), "too many sign-ins") })
	assertMatches(t, l.wetdock.Run(t, "cluster", "list"), "web")

	kept := w.endpointAs(t, l.signInToken(t))
	l.wetdock.Run(t, "logout")
	eventually(t, func() error {
		_, refusal, _ := doRequest(kept, http.MethodGet, "https://"+frontDoor+"/v1/projects", "")
		return matches(refusal, "your sign-in was ended")
	})

	brief := newLaptop(t, w.internet)
	// The sign-in may expire before login has finished.
	brief.wetdock.WithInput(w.Wetdock.Run(t, "invite", "viewer", "--lasts", "1s")).Try("login")
	eventually(t, func() error {
		return failed(brief.wetdock.Try("cluster", "list"), `your sign-in expired at .*wetdock login`)
	})

	thief := w.addUser(t, "robbed", "")
	assertMatches(t, w.Wetdock.Run(t, "logout", "robbed"), "Ended 1 sign-in")
	eventually(t, func() error { return failed(thief.wetdock.Try("project", "list"), "your sign-in was ended") })
}

func (w *tenancy) testCITokens(t *testing.T) {
	admin, job := w.laptops["admin"].wetdock, newLaptop(t, w.newClientNetwork(t, 42))
	login := func(token string) rig.Result { return job.wetdock.WithEnv("WETDOCK_TOKEN=" + token).Try("login") }
	first := admin.Run(t, "project", "token", tenantProject, "deploy", "--role", "member", "--ttl", "1h")
	for range 2 {
		must(t, succeeded(login(first), "wetdock:token:store:deploy", "role member"))
	}
	job.useKubeconfig(t)
	job.kubectl.Run(t, "create", "configmap", "deployed")
	assertFails(t, job.wetdock.Try("cluster", "list", "--project", "default"), "cannot list")

	second := admin.Run(t, "project", "token", tenantProject, "deploy")
	assertFails(t, login(first), "withdrawn")
	must(t, succeeded(login(second), "role viewer"))
	assertFails(t, job.kubectl.Try("delete", "configmap", "deployed"), "cannot delete")
	admin.Run(t, "project", "revoke", tenantProject, "wetdock:token:store:deploy")
	assertFails(t, job.wetdock.Try("cluster", "list"), "your sign-in was ended")
}

const (
	providerIssuer = "http://localhost:9998/"
	providerUsers  = `{
"1": {"ID": "1", "Username": "ada", "Password": "pw", "Email": "ada@example.com", "EmailVerified": true},
"2": {"ID": "2", "Username": "posing", "Password": "pw", "Email": "ada@example.com"},
"3": {"ID": "3", "Username": "passer-by", "Password": "pw", "Email": "passer-by@example.com", "EmailVerified": true}}`
)

// startProvider runs the example server of zitadel/oidc, a certified OpenID provider, and configures the service to use
// it. It returns the arguments with which users sign in.
func (h *host) startProvider(t *testing.T) (login []string) {
	users := filepath.Join(t.TempDir(), "users.json")
	must(t, os.WriteFile(users, []byte(providerUsers), 0o600))
	set := h.Wetdock.WithInput("secret\r\n").With("oidc", "set", "--client-id", "web", "--client-secret-file", "-", "--issuer")
	assertFails(t, set.Try(providerIssuer), "cannot be used.*refused")
	assertFails(t, set.Try("http://login.example.test"), "must use https")
	h.Env.WithEnv("USERS_FILE="+users, "REDIRECT_URI="+userapi.LoginRedirect+",https://"+frontDoor+userapi.ConsoleRedirect).Start(t,
		rig.Built(t, ".tools/oidc-provider"))
	eventually(t, func() error { return set.Try(providerIssuer).Err })
	t.Cleanup(func() { h.Wetdock.Run(t, "oidc", "remove") })
	info := rig.Get[userapi.ProviderInfo](t, h.Wetdock, "oidc", "show")
	assertEqual(t, "the secret that is shown", info.ClientSecret, "")
	return strings.Fields(info.Login)[1:]
}

// signInAtProvider fills in the provider's form, and returns the URL to which the provider redirects.
func signInAtProvider(t *testing.T, page, user string) string {
	t.Helper()
	browser := &http.Client{Transport: &http.Transport{DisableKeepAlives: true},
		CheckRedirect: func(next *http.Request, _ []*http.Request) error {
			if !strings.HasPrefix(next.URL.String(), providerIssuer) {
				return http.ErrUseLastResponse
			}
			return nil
		}}
	form, err := browser.Get(page)
	must(t, err)
	form.Body.Close()
	done, err := browser.PostForm(providerIssuer+"login/username", url.Values{
		"id": {form.Request.URL.Query().Get("authRequestID")}, "username": {user}, "password": {"pw"},
	})
	must(t, err)
	done.Body.Close()
	assertMatches(t, done.Header.Get("Location"), "code=")
	return done.Header.Get("Location")
}

func (w *tenancy) testProvider(t *testing.T) {
	at := w.newClientNetwork(t, 43)
	l, login := newLaptop(t, at), w.startProvider(t)
	w.Wetdock.Run(t, "project", "grant", tenantProject, "ada@example.com", "--role", "member")
	begin := func(user string) (*rig.Process, string) {
		p := l.wetdock.With(login...).Start(t, "--no-browser")
		return p, signInAtProvider(t, p.Await(t, `(http://localhost\S+)\n`)[1], user)
	}
	ends := func(p *rig.Process, code int, pattern string) {
		t.Helper()
		assertEqual(t, "the exit code of login", p.Wait(t), code)
		assertMatches(t, p.Output(), pattern)
	}
	assertFails(t, l.wetdock.Try("login", "https://"+frontDoor, "--pin", strings.Repeat("0", 64)), "not signed by the pinned CA")

	for user, want := range map[string]string{"posing": "has not verified the address", "passer-by": "has no role in any project"} {
		p, back := begin(user)
		fmt.Fprintln(p.Stdin, back) // As from a browser on another computer.
		ends(p, 1, want)
	}

	// Another sign-in's code is refused, even with this sign-in's state.
	first, stolen := begin("ada")
	must(t, get(at, userapi.LoginRedirect+"?code=x&state=x", "belongs to another sign-in"))
	must(t, get(at, stolen, "You can close this page"))
	ends(first, 0, "Signed in as ada@example.com")
	second, back := begin("ada")
	parsed, err := url.Parse(back)
	must(t, err)
	stolenCode, _, _ := strings.Cut(stolen, "state=")
	fmt.Fprintln(second.Stdin, stolenCode+"state="+parsed.Query().Get("state"))
	ends(second, 1, "expired, or was used already")

	l.useKubeconfig(t)
	assertMatches(t, l.kubectl.Run(t, "auth", "whoami"), `Username +ada@example\.com\n`)

	browser := w.NewConsoleClient(t, consoleOrigin)
	assertPage(t, "the sign-in page", browser.Get(t, "/sign-in"), 200, "Sign in with localhost")
	const next = "/projects/" + tenantProject + "/clusters"
	callback := strings.TrimPrefix(signInAtProvider(t, browser.Get(t, "/sign-in/provider?next="+next).Header.Get("Location"), "ada"),
		consoleOrigin)
	assertPage(t, "the callback in another browser", w.NewConsoleClient(t, consoleOrigin).Get(t, callback), 403,
		"expired, or began in another browser")
	assertPage(t, "the callback", browser.Get(t, callback), 303, "^"+next)
	assertPage(t, "the clusters", browser.Get(t, next), 200, "Create cluster", ">web<")
}
