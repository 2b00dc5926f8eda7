package remote

import (
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/linux/nstest"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

func TestMain(m *testing.M) { nstest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTokenGoesOnlyToThePinnedService(t *testing.T) {
	now := time.Now()
	authority := func(name string) pki.Authority { return must(pki.NewAuthority(name, now)) }
	ours, foreign := authority(agentapi.AuthorityName("serviceaaa")), authority(agentapi.AuthorityName("servicebbb"))
	namesake, proxy := authority(agentapi.AuthorityName("serviceaaa")), authority("office proxy")
	service := pki.Server(wire.ServiceName, wire.ServiceName)
	const wrongCA = "not signed by the CA that the token pins"
	for name, c := range map[string]struct {
		signer, shown pki.Authority
		leaf          pki.Leaf
		issued        time.Time
		want          string
	}{
		"the service":            {ours, ours, service, now, ""},
		"this clock is behind":   {ours, ours, service, now.AddDate(3, 0, 0), ""},
		"another service":        {foreign, foreign, service, now, "made by another service"},
		"a CA of the same name":  {namesake, namesake, service, now, wrongCA},
		"a proxy that opens TLS": {proxy, nil, service, now, wrongCA},
		"our CA only appended":   {namesake, ours, service, now, wrongCA},
		"a gateway's":            {ours, ours, pki.Server("gateway", wire.DoorTunnel.Name("clusteraaa", wire.Domain)), now, wrongCA},
		"a client's":             {ours, ours, pki.Client(wire.ServiceName), now, wrongCA},
	} {
		t.Run(name, func(t *testing.T) {
			pair := must(c.signer.Issue(c.leaf, c.issued))
			pair.Cert += c.shown.Bundle()
			var heard atomic.Value
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				heard.Store(r.Header.Get("Authorization"))
			}))
			server.EnableHTTP2, server.TLS = true, &tls.Config{Certificates: []tls.Certificate{must(pair.TLS())}}
			server.Config.ErrorLog = log.New(io.Discard, "", 0)
			server.StartTLS()
			defer server.Close()
			tok := jointoken.New("serviceaaa", server.Listener.Addr().String(), jointoken.PinOf(must(pki.ParseCert(ours[0].Cert))), now)
			client := WithToken(tok)
			defer client.Close()

			err := client.Do(t.Context(), Call{Route: agentapi.RouteOffer}, nil)
			if c.want == "" {
				if err != nil || heard.Load() != "Bearer "+tok.Reveal() {
					t.Errorf("the token did not arrive: %v", err)
				}
			} else if _, ok := errors.AsType[*TrustError](err); !ok || !strings.Contains(err.Error(), c.want) || heard.Load() != nil {
				t.Errorf("got %v, want %q; the server heard %v", err, c.want, heard.Load())
			}
		})
	}
}

func TestOnlyStatusGoneIsFinal(t *testing.T) {
	for err, want := range map[error]bool{
		nil: false, io.EOF: false, &rpc.Error{Status: http.StatusUnauthorized}: false, &rpc.Error{Status: http.StatusGone}: true,
	} {
		if IsGone(err) != want {
			t.Errorf("%#v: gone is %t", err, !want)
		}
	}
}

func TestCleanupRequestMustNameThisMachine(t *testing.T) {
	for answer, want := range map[rpc.Error]bool{
		{Status: http.StatusGone, Cleanup: &agentapi.Cleanup{MachineID: "machineaaa"}}: true,
		{Status: http.StatusGone, Cleanup: &agentapi.Cleanup{MachineID: "machinebbb"}}: false,
		{Status: http.StatusGone}: false,
		{Status: http.StatusUnauthorized, Cleanup: &agentapi.Cleanup{MachineID: "machineaaa"}}: false,
	} {
		if got := CleanupRequest(&answer, "machineaaa") != nil; got != want {
			t.Errorf("%+v: got %t", answer, got)
		}
	}
}
