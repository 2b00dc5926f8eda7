package rig

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// Visitor uses the console with plain HTTP, as a browser without JavaScript would. It follows no redirect.
type Visitor struct {
	Origin string
	// CSRF is what the forms of its session carry.
	CSRF   string
	Client *http.Client
	// Base is its session's path, if that has one. It goes before the path of each of a project's pages.
	Base string
}

// Page is the console's answer.
type Page struct {
	Status int
	Header http.Header
	Text   string
}

// Operator is the configuration of the management API, with all rights.
func (s *Service) Operator(t testing.TB) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.Home.ClientConfig())
	must(t, err)
	config.QPS = -1
	return config
}

// Visit returns a visitor who is not signed in, and who trusts only the service's CAs.
func (s *Service) Visit(t testing.TB, origin string) *Visitor {
	t.Helper()
	trust, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: s.Operator(t).CAData}})
	must(t, err)
	jar, err := cookiejar.New(nil)
	must(t, err)
	v := &Visitor{Origin: origin, Client: &http.Client{
		Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}, Jar: jar, Timeout: Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	t.Cleanup(v.Client.CloseIdleConnections)
	return v
}

// SignIn pastes a link.
func (v *Visitor) SignIn(t testing.TB, link string) *Visitor {
	t.Helper()
	page := v.Send(t, http.MethodPost, "/sign-in", url.Values{"link": {link}})
	for page.Status == http.StatusSeeOther {
		page = v.Get(t, page.Header.Get("Location"))
	}
	found := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindStringSubmatch(page.Text)
	if found == nil {
		t.Fatalf("not signed in: %d\n%s", page.Status, page.Text)
	}
	v.CSRF = found[1]
	v.Base = regexp.MustCompile(`action="([^"]*)/sign-out"`).FindStringSubmatch(page.Text)[1]
	return v
}

// Get asks for a page.
func (v *Visitor) Get(t testing.TB, path string) Page {
	t.Helper()
	return v.Send(t, http.MethodGet, path, nil)
}

// Post sends a form of the session, written as a query.
func (v *Visitor) Post(t testing.TB, path, form string) Page {
	t.Helper()
	values, err := url.ParseQuery(form)
	must(t, err)
	values.Set("csrf", v.CSRF)
	return v.Send(t, http.MethodPost, path, values)
}

// Send sends just what it is given. Each header is written "Name: value".
func (v *Visitor) Send(t testing.TB, method, path string, form url.Values, headers ...string) Page {
	t.Helper()
	if strings.HasPrefix(path, "/projects/") {
		path = v.Base + path
	}
	req, err := http.NewRequest(method, v.Origin+path, strings.NewReader(form.Encode()))
	must(t, err)
	for _, header := range append(headers, "Content-Type: application/x-www-form-urlencoded") {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	resp, err := v.Client.Do(req)
	must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(t, err)
	return Page{resp.StatusCode, resp.Header, string(text)}
}
