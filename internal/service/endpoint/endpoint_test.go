package endpoint

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// There is no management client, so a request that got past its guard would panic.
func TestEveryRouteRefusesTheWrongCaller(t *testing.T) {
	now := time.Now()
	serviceCA, userCA := must(pki.NewAuthority("ca", now)), must(pki.NewAuthority("ca", now))
	routes := httpapi.Routes{}
	for _, group := range New(Config{ServiceCA: serviceCA, UserCA: userCA.Bundle()}).allGroups(nil) {
		maps.Copy(routes, group)
	}
	as := func(ca pki.Authority, id wire.Identity) *tls.ConnectionState {
		leaf := must(ca.Issue(pki.Leaf{Subject: id.Subject()}, now))
		return &tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{must(pki.ParseCert(leaf.Cert)), must(pki.ParseCert(ca[0].Cert))}}}
	}
	machine := wire.Identity{ClusterID: "clusteraaa", MachineID: "machineaaa"}
	for route, handle := range routes {
		if route == userapi.RouteVersion || strings.HasPrefix(route, userapi.RouteSignIn) ||
			route == userapi.RouteHealth || route == userapi.RouteReady {
			continue
		}
		callers := map[string]*tls.ConnectionState{"nobody": {}, "the service": as(serviceCA, wire.Identity{})}
		if !strings.Contains(route, " /v1/machine") && !strings.Contains(route, " /v1/join") && route != agentapi.RouteBinary {
			callers["a machine"] = as(serviceCA, machine)
		} else {
			callers["a user named like a machine"] = as(userCA, machine)
		}
		for who, state := range callers {
			for _, header := range []string{"", "Bearer wetdock1.AAAA"} {
				r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("{}"))
				r.TLS, r.Header = state, http.Header{"Authorization": {header}}
				err := handle(httptest.NewRecorder(), r)
				if refusal, ok := errors.AsType[*rpc.Error](err); !ok || refusal.Status != http.StatusUnauthorized {
					t.Errorf("%s, called by %s: %v", route, who, err)
				}
			}
		}
	}
}

// NewMux panics if two groups have conflicting patterns.
func TestGroupsHaveDistinctRoutes(t *testing.T) {
	mux := httpapi.NewMux(nil, New(Config{}).allGroups(nil)...)
	if _, pattern := mux.Handler(httptest.NewRequest(http.MethodPost, "/v1/console/links", nil)); pattern != userapi.RouteConsoleLink {
		t.Errorf("a request for a console link matches %q", pattern)
	}
}
