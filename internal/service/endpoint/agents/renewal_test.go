package agents

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
	"github.com/wetdock/wetdock/internal/wire/rpc"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestOnlyTheLatestCertificateRenewsAfterItsExpiry(t *testing.T) {
	issued := time.Now().Truncate(time.Second)
	cert := must(pki.ParseCert(must(must(pki.NewAuthority("ca", issued)).Issue(pki.Client("m").WithLifetime(time.Hour), issued)).Cert))
	used := func(after time.Duration) *v1.Validity {
		return &v1.Validity{IssuedAt: metav1.NewTime(issued.Add(after))}
	}
	for name, c := range map[string]struct {
		used *v1.Validity
		age  time.Duration
		want bool
	}{
		"the one last used":    {used(0), 1000 * time.Hour, false},
		"stored, but not used": {used(-time.Minute), 1000 * time.Hour, false},
		"none was ever used":   {nil, 1000 * time.Hour, false},
		"earlier, and valid":   {used(time.Minute), time.Minute, false},
		"earlier, and expired": {used(time.Minute), 2 * time.Hour, true},
	} {
		if superseded(cert, c.used, issued.Add(c.age)) != c.want {
			t.Errorf("%s: superseded is %t", name, !c.want)
		}
	}
}

// There is no management client, so a request that got past its guard would panic.
func TestOnlyAMachineRenews(t *testing.T) {
	h := &handlers{Config{ServiceCA: must(pki.NewAuthority("ca", time.Now()))}}
	for _, leaf := range []pki.Leaf{{Subject: wire.Identity{}.Subject()}, pki.Server("gateway", "a.example")} {
		pair := must(h.ServiceCA.Issue(leaf, time.Now()))
		body := must(json.Marshal(agentapi.Renewal{Certificate: pair.Cert, PublicKey: "next", Proof: must(pair.SignRenewal("next"))}))
		err := h.renew(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)))
		if refusal, ok := errors.AsType[*rpc.Error](err); !ok || refusal.Status != http.StatusUnauthorized {
			t.Errorf("%v: %v", leaf.Subject, err)
		}
	}
}
