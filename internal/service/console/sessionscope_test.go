//go:build linux

package console

import (
	"context"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/session"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// testConsole is a console that listens on 192.0.2.1, with a browser's cookies.
type testConsole struct {
	*Console
	t   *testing.T
	jar *cookiejar.Jar
}

func newTestConsole(t *testing.T) testConsole {
	scheme := runtime.NewScheme()
	d := testConsole{t: t}
	d.must(clientgoscheme.AddToScheme(scheme))
	d.must(v1.AddToScheme(scheme))
	api := fake.NewClientBuilder().WithScheme(scheme).Build()
	d.jar, _ = cookiejar.New(nil)
	d.Console = &Console{
		Management: &management.Client{Client: api}, Sessions: &session.Store{Client: api, APIReader: api},
		Audit: func(userapi.AuditEntry) {},
	}
	return d
}

func (d testConsole) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d testConsole) cookiesFor(address string) []*http.Cookie {
	u, err := url.Parse(address)
	d.must(err)
	return d.jar.Cookies(u)
}

// send returns where the console sends the browser next.
func (d testConsole) send(method, address, form string, cookies []*http.Cookie) string {
	ctx := context.WithValue(d.t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1), Port: 7443})
	r, w := httptest.NewRequestWithContext(ctx, method, address, strings.NewReader(form)), httptest.NewRecorder()
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, cookie := range cookies {
		r.AddCookie(cookie)
	}
	d.Handler().ServeHTTP(w, r)
	for _, line := range w.Header().Values("Set-Cookie") {
		cookie, err := http.ParseSetCookie(line)
		d.must(err)
		d.jar.SetCookies(r.URL, []*http.Cookie{cookie})
	}
	return w.Header().Get("Location")
}

// signIn returns the address of the session's first page.
func (d testConsole) signIn(host string) string {
	link, err := d.NewLink(d.t.Context(), users.User{Name: "ada"})
	d.must(err)
	origin := "https://" + host + ":7443"
	return origin + d.send(http.MethodPost, origin+"/sign-in", url.Values{"link": {link.URL}}.Encode(), nil)
}

func (d testConsole) admits(address string, cookies []*http.Cookie) bool {
	authenticated := false
	d.OnAuthenticated = func(*http.Request) { authenticated = true }
	d.send(http.MethodGet, address, "", cookies)
	return authenticated
}

func (d testConsole) pool(spec v1.AddressPoolSpec) *v1.AddressPool {
	pool := &v1.AddressPool{ObjectMeta: metav1.ObjectMeta{Name: "only"}, Spec: spec}
	d.must(d.Management.Create(d.t.Context(), pool))
	return pool
}

func TestNoLoadBalancerReceivesTheSession(t *testing.T) {
	elsewhere := v1.AddressPoolSpec{Range: "198.51.100.0/28"}
	for name, c := range map[string]struct {
		host   string
		pool   v1.AddressPoolSpec
		shared bool
	}{
		"a pooled address":           {"192.0.2.1", v1.AddressPoolSpec{Range: "192.0.2.0/28"}, true},
		"the local end of NAT":       {"192.0.2.1", v1.AddressPoolSpec{Range: "203.0.113.9", LocalAddress: "192.0.2.1"}, true},
		"an address in front of NAT": {"203.0.113.9", elsewhere, true},
		"a name":                     {"console.k8s.example.com", elsewhere, true},
		"an address of its own":      {"192.0.2.1", elsewhere, false},
		"loopback":                   {"127.0.0.1", elsewhere, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := newTestConsole(t)
			d.pool(c.pool)
			home, root := d.signIn(c.host), "https://"+c.host+":7443/"
			cookies := d.cookiesFor(home)
			if !d.admits(home, cookies) || (home != root) != c.shared {
				t.Fatalf("the session at %s does not work, or is at the wrong path", home)
			}
			if !c.shared {
				return
			}
			for _, path := range []string{"/", "/s/", "/projects/default/clusters", newSessionPath() + "/"} {
				if sent := d.cookiesFor("https://" + c.host + path); len(sent) > 0 {
					t.Errorf("a load balancer on port 443 gets %v at %s", sent, path)
				}
				for _, host := range []string{c.host, "localhost"} {
					renamed := &http.Cookie{Name: d.cookie("").Name, Value: cookies[0].Value}
					if d.admits("https://"+host+":7443"+path, append(cookies, renamed)) {
						t.Errorf("the cookie is valid at %s%s", host, path)
					}
				}
			}
		})
	}
}

func TestAPoolEndsTheSessionsAtItsAddress(t *testing.T) {
	d := newTestConsole(t)
	exposed, safe := d.signIn("192.0.2.1"), d.signIn("127.0.0.1")
	pool := d.pool(v1.AddressPoolSpec{Range: "192.0.2.1"})
	for _, address := range []string{exposed, safe} {
		if d.admits(address, d.cookiesFor(exposed)) {
			t.Errorf("a cookie that a load balancer can receive is valid at %s", address)
		}
	}
	d.must(d.RevokeExposedSessions(t.Context()))
	d.must(d.Management.Delete(t.Context(), pool))
	if d.admits(exposed, d.cookiesFor(exposed)) || !d.admits(safe, d.cookiesFor(safe)) {
		t.Error("just the session at the pool's address should have ended")
	}
}
