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

// Handler serves the management API to clients. Like a single host's API, it authenticates them by certificate or
// access token. Its server must request a client certificate, and need not verify it.
type Handler struct {
	Proxy     *Proxy
	ServiceID string
	// UserCA verifies client certificates. ServiceCA is a bundle that verifies access tokens.
	UserCA    *x509.CertPool
	ServiceCA string
	// OnAuthenticated is called for each authenticated request.
	OnAuthenticated func(*http.Request)
}

// bodyTimeout limits how long a request's body may take to arrive.
const bodyTimeout = time.Minute

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	who, known := h.authenticate(r, time.Now())
	if !known {
		streamResponse(w, statusResponse(apierrors.NewUnauthorized("Unauthorized"))) //nolint:bodyclose // streamResponse closes it.
		return
	}
	h.OnAuthenticated(r)
	if r.Method != http.MethodGet { // A deadline would cut off a watch.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // Both of the server's protocols support it.
	}
	if resp, err := h.Proxy.RoundTrip(r.WithContext(users.With(r.Context(), who))); err == nil {
		streamResponse(w, resp)
	}
}

// authenticate runs for each request, so that an open connection does not outlive its certificate.
func (h *Handler) authenticate(r *http.Request, now time.Time) (users.User, bool) {
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		cert := r.TLS.PeerCertificates[0]
		options := x509.VerifyOptions{Roots: h.UserCA, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		if _, err := cert.Verify(options); err == nil {
			return users.User{Name: cert.Subject.CommonName, Groups: cert.Subject.Organization}, true
		}
	}
	who, err := accesstoken.Verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), []byte(h.ServiceCA), h.ServiceID, now)
	return who, err == nil
}

// streamResponse flushes each chunk as it arrives, since a watch never ends.
func streamResponse(w http.ResponseWriter, resp *http.Response) {
	defer resp.Body.Close()
	for _, name := range []string{"Content-Type", "Cache-Control", "Retry-After", "Warning", "Audit-Id"} {
		w.Header()[name] = resp.Header[name]
	}
	w.WriteHeader(resp.StatusCode)
	_ = http.NewResponseController(w).Flush() // A failure shows in the copy.
	if _, err := io.Copy(rpc.Flushing{ResponseWriter: w}, resp.Body); err != nil {
		panic(http.ErrAbortHandler) // The client must not mistake a partial response for a complete one.
	}
}
