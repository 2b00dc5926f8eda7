package apiproxy

import (
	"net/url"
	"strings"
	"testing"

	"github.com/wetdock/wetdock/internal/wire/users"
)

// Whatever the host cluster allows, only the requests that these roles cover are forwarded.
func TestLeastRole(t *testing.T) {
	const clusters = "/apis/wetdock.io/v1/namespaces/shop/clusters"
	for request, want := range map[string]users.Role{
		"GET " + clusters:                                     users.Viewer,
		"GET " + clusters + "?watch=1":                        users.Viewer,
		"PATCH " + clusters + "/web":                          users.Member,
		"PUT " + clusters + "/web/status":                     "",
		"DELETE " + clusters:                                  "",
		"GET " + clusters + "/../../other/clusters":           "",
		"GET " + clusters + "/web/status/more":                "",
		"CONNECT " + clusters + "/web":                        "",
		"GET /apis/wetdock.io/v1/clusters":                    "",
		"GET /apis/wetdock.io/v1/watch/namespaces/a/clusters": "",
		"GET /apis/wetdock.io/v1/namespaces/default/clusters": "",
		"GET /api/v1/namespaces/shop":                         users.Viewer,
		"PUT /api/v1/namespaces/shop/finalize":                "",
		"POST /api/v1/namespaces/shop/secrets":                users.Member,
		"GET /api/v1/namespaces/shop/secrets/a":               users.Admin,
		"GET /api/v1/namespaces/wetdock-system/secrets/a":     "",
		"POST /api/v1/namespaces/shop/pods":                   "",
		"GET /api/v1/nodes/host-1/proxy":                      "",
	} {
		method, target, _ := strings.Cut(request, " ")
		u, err := url.Parse(target)
		if err != nil {
			t.Fatal(err)
		}
		var got users.Role
		if a, ok := actionOf(method, u); ok {
			got = leastRole(users.User{Name: "ann"}, a)
		}
		if got != want {
			t.Errorf("%s is forwarded as %q, want %q", request, got, want)
		}
	}
}
