package httpapi

import (
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// User authenticates the caller: by the request's context, which the console sets, by a
// certificate of the management API, or by a sign-in token.
func (g *Guard) User(r *http.Request) (users.User, error) {
	if user, ok := users.From(r.Context()); ok {
		return user, nil
	}
	if cert := VerifiedCertificate(r, g.config.UserCA); cert != nil {
		return users.User{Name: cert.Subject.CommonName, Groups: cert.Subject.Organization}, nil
	}
	login, err := g.Login(r)
	return users.User{Name: login.User}, err
}

// Login checks the token of a signed-in user. Failed sign-ins by others at the same address do not lock the user out.
func (g *Guard) Login(r *http.Request) (signin.Login, error) {
	t, err := BearerToken(r)
	if err != nil {
		return signin.Login{}, Errorf(http.StatusUnauthorized, "this needs you to be signed in; see wetdock login")
	}
	login, err := g.config.Logins.Check(r.Context(), t, time.Now())
	switch expired, isExpired := errors.AsType[signin.ExpiredError](err); {
	case isExpired:
		err = Errorf(http.StatusUnauthorized, "your sign-in %v; sign in again with wetdock login", expired)
	case errors.Is(err, signin.ErrUnknown), err == nil && login.Kind == signin.Invitation:
		err = Errorf(http.StatusUnauthorized, "your sign-in was ended; sign in again with wetdock login")
	case err == nil:
		MarkAuthenticated(r)
	}
	return login, err
}

// OrServiceAccount also authenticates a ServiceAccount of the management API by its
// token, because Prometheus cannot renew a certificate.
func (g *Guard) OrServiceAccount(next Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !strings.HasPrefix(token, "eyJ") { // Every JSON web token begins like this.
			return next(w, r)
		}
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		if err := g.config.Management.Create(r.Context(), review); err != nil {
			return Errorf(http.StatusServiceUnavailable, "the management API does not answer")
		}
		if !review.Status.Authenticated {
			return Errorf(http.StatusUnauthorized, "the management API does not accept this token")
		}
		MarkAuthenticated(r)
		user := users.User{Name: review.Status.User.Username, Groups: review.Status.User.Groups}
		return next(w, r.WithContext(users.With(r.Context(), user)))
	}
}

// BearerToken parses the token in the Authorization header.
func BearerToken(r *http.Request) (jointoken.Token, error) {
	return jointoken.Parse(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// VerifiedCertificate returns the caller's certificate if it chains to the bundle.
func VerifiedCertificate(r *http.Request, bundle string) *x509.Certificate {
	if r.TLS == nil {
		return nil
	}
	for _, chain := range r.TLS.VerifiedChains {
		if pki.InBundle(chain[len(chain)-1], bundle) {
			return chain[0]
		}
	}
	return nil
}
