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

// ConsoleClient uses the console with plain HTTP, as a browser without JavaScript would. It follows no redirect.
type ConsoleClient struct {
	Origin string
	// CSRF is the token in the forms of the session.
	CSRF   string
	Client *http.Client
	// Base is the session's path prefix, if it has one. It is prepended to the path of each project page.
	Base string
}

// Page is a response from the console.
type Page struct {
	Status int
	Header http.Header
	Text   string
}

// OperatorConfig returns the operator's client configuration for the management API, which has all permissions.
func (s *Service) OperatorConfig(t testing.TB) *rest.Config {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", s.Home.ClientConfig())
	must(t, err)
	config.QPS = -1
	return config
}

// NewConsoleClient returns a client that is not signed in, and that trusts only the service's CAs.
func (s *Service) NewConsoleClient(t testing.TB, origin string) *ConsoleClient {
	t.Helper()
	trust, err := rest.TLSConfigFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: s.OperatorConfig(t).CAData}})
	must(t, err)
	jar, err := cookiejar.New(nil)
	must(t, err)
	v := &ConsoleClient{Origin: origin, Client: &http.Client{
		Transport: &http.Transport{TLSClientConfig: trust, ForceAttemptHTTP2: true}, Jar: jar, Timeout: Timeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	t.Cleanup(v.Client.CloseIdleConnections)
	return v
}

// SignIn submits a sign-in link in the sign-in form.
func (v *ConsoleClient) SignIn(t testing.TB, link string) *ConsoleClient {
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

// Get requests a page.
func (v *ConsoleClient) Get(t testing.TB, path string) Page {
	t.Helper()
	return v.Send(t, http.MethodGet, path, nil)
}

// Post submits a form, written as a query string, with the session's CSRF token.
func (v *ConsoleClient) Post(t testing.TB, path, form string) Page {
	t.Helper()
	values, err := url.ParseQuery(form)
	must(t, err)
	values.Set("csrf", v.CSRF)
	return v.Send(t, http.MethodPost, path, values)
}

// Send sends a request without adding the CSRF token. Each header is written "Name: value".
func (v *ConsoleClient) Send(t testing.TB, method, path string, form url.Values, headers ...string) Page {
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
