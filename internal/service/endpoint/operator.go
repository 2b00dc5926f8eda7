package endpoint

import (
	"net/http"
	"net/http/pprof"
	"strconv"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
	"github.com/wetdock/wetdock/internal/wire/users"
)

// forOperator admits people who have the right in every project.
func (s *Server) forOperator(verb, subresource string, next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.authorize(r, verb, subresource, ""); err != nil {
			return err
		}
		return next(w, r)
	}
}

func (s *Server) collect(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	orphans, err := s.Collector.Collect(r.Context(), gc.Options{DryRun: query.Has("dry-run"), Doubtful: query.Has("all")})
	if err != nil {
		return err
	}
	return reply(w, userapi.Garbage{Items: orphans})
}

// forScraper also admits a ServiceAccount of the management API, by its token. Prometheus cannot renew a certificate.
func (s *Server) forScraper(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if !strings.HasPrefix(token, "eyJ") { // How every JSON web token begins.
			return next(w, r)
		}
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}
		if err := s.Records.Create(r.Context(), review); err != nil {
			return refuse(http.StatusServiceUnavailable, "the management API does not answer")
		}
		if !review.Status.Authenticated {
			return refuse(http.StatusUnauthorized, "the management API does not accept this token")
		}
		recognise(r)
		who := users.Person{Name: review.Status.User.Username, Groups: review.Status.User.Groups}
		return next(w, r.WithContext(users.With(r.Context(), who)))
	}
}

func (s *Server) serviceMetrics(w http.ResponseWriter, r *http.Request) error {
	s.Metrics.ServeHTTP(w, r)
	return nil
}

func serviceProfile(w http.ResponseWriter, r *http.Request) error {
	pprof.Index(w, r)
	return nil
}

func (s *Server) serviceLogs(w http.ResponseWriter, r *http.Request) error {
	query := r.URL.Query()
	lines, _ := strconv.Atoi(query.Get("lines")) // Without a number, all that is kept.
	component, ok := pickProgram(query.Get("component"), s.Base.Components())
	if !ok {
		return refuse(http.StatusNotFound, "there is no component %.40q; the service has %s", query.Get("component"), strings.Join(s.Base.Components(), ", "))
	}
	return s.Base.Logs(r.Context(), w, component, lines)
}
