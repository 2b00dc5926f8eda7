package fake

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Requests logs the service's requests to one API server, and fails those that a test chooses.
// A request is written "METHOD /path?query".
type Requests struct {
	mu       sync.Mutex
	log      []string
	failures map[*regexp.Regexp]int
}

// Fail answers the requests that match a pattern with an HTTP status, until repair is called.
func (r *Requests) Fail(pattern string, status int) (repair func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failures == nil {
		r.failures = map[*regexp.Regexp]int{}
	}
	key := regexp.MustCompile(pattern)
	r.failures[key] = status
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.failures, key)
	}
}

// Matching returns the requests so far that match a pattern, in order.
func (r *Requests) Matching(pattern string) (found []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted := regexp.MustCompile(pattern)
	for _, request := range r.log {
		if wanted.MatchString(request) {
			found = append(found, request)
		}
	}
	return found
}

// Wrap is a rest.Config's WrapTransport.
func (r *Requests) Wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		status := r.add(req.Method + " " + req.URL.RequestURI())
		if status == 0 {
			return next.RoundTrip(req)
		}
		w := httptest.NewRecorder()
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		err := json.NewEncoder(w).Encode(metav1.Status{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
			Status:   metav1.StatusFailure, Code: int32(status), Message: InjectedFailure,
		})
		return w.Result(), err
	})
}

// InjectedFailure is the message of a request that was failed.
const InjectedFailure = "injected failure"

func (r *Requests) add(request string) (failure int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log = append(r.log, request)
	for pattern, status := range r.failures {
		if pattern.MatchString(request) {
			return status
		}
	}
	return 0
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
