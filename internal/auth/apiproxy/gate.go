package apiproxy

import (
	"crypto/x509"
	"io"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wetdock/wetdock/internal/wire/accesstoken"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// Gate is the management API as clients see it. It knows them as a single host's does: by a certificate, or by a pass.
// Its server must request a client's certificate, and need not verify it.
type Gate struct {
	Proxy     *Proxy
	ServiceID string
	// PeopleCA vouches for certificates, and ServiceCA, a bundle, for passes.
	PeopleCA  *x509.CertPool
	ServiceCA string
	// Recognise hears of each request whose sender is known.
	Recognise func(*http.Request)
}

// bodyTime bounds how long a request's body may take to arrive.
const bodyTime = time.Minute

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	who, known := g.identify(r, time.Now())
	if !known {
		relay(w, answerStatus(apierrors.NewUnauthorized("Unauthorized"))) //nolint:bodyclose // relay closes it.
		return
	}
	g.Recognise(r)
	if r.Method != http.MethodGet { // It would end a watch.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTime)) // Both of the server's protocols support it.
	}
	if resp, err := g.Proxy.RoundTrip(r.WithContext(users.With(r.Context(), who))); err == nil {
		relay(w, resp)
	}
}

// identify runs for each request, so that an open connection does not outlive its certificate.
func (g *Gate) identify(r *http.Request, now time.Time) (users.Person, bool) {
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		cert := r.TLS.PeerCertificates[0]
		if _, err := cert.Verify(x509.VerifyOptions{Roots: g.PeopleCA, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}); err == nil {
			return users.Person{Name: cert.Subject.CommonName, Groups: cert.Subject.Organization}, true
		}
	}
	who, err := accesstoken.Read(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), []byte(g.ServiceCA), g.ServiceID, now)
	return who, err == nil
}

// relay sends each part as it comes, since a watch never ends.
func relay(w http.ResponseWriter, resp *http.Response) {
	defer resp.Body.Close()
	for _, name := range []string{"Content-Type", "Cache-Control", "Retry-After", "Warning", "Audit-Id"} {
		w.Header()[name] = resp.Header[name]
	}
	w.WriteHeader(resp.StatusCode)
	_ = http.NewResponseController(w).Flush() // A failure shows in the copy.
	if _, err := io.Copy(rpc.Flushing{ResponseWriter: w}, resp.Body); err != nil {
		panic(http.ErrAbortHandler) // So that the client does not take a part for the whole.
	}
}
