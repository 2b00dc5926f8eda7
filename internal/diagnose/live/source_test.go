//go:build linux

package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/linux/nstest"
)

func TestMain(m *testing.M) {
	log.SetLogger(logr.Discard()) // Without any, the client prints a stack.
	nstest.Main(m)
}

func open(t *testing.T, handler http.HandlerFunc) *Source {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("%s %s, though it must only read", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	s, err := Open(&rest.Config{Host: server.URL}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func fail(w http.ResponseWriter, code int32, reason metav1.StatusReason, message string) {
	w.WriteHeader(int(code))
	_ = json.NewEncoder(w).Encode(metav1.Status{
		TypeMeta: metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}, Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message,
	})
}

func unavailable(message string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		fail(w, http.StatusServiceUnavailable, "", "error trying to reach service: "+message)
	}
}

func silent(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }

var pod = diagnose.Ref{Kind: "Pod", Namespace: "shop", Name: "web"}

func TestConnect(t *testing.T) {
	const accepted, refused, unknown = "accepted", "refused", "unknown"
	for name, c := range map[string]struct {
		proxy http.HandlerFunc
		want  string
	}{
		"any page":            {http.NotFound, accepted},
		"a redirect":          {func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.URL.Path, http.StatusFound) }, accepted},
		"another protocol":    {unavailable(`malformed HTTP response "+OK"`), accepted},
		"a server hangs up":   {unavailable("EOF"), accepted},
		"a closed port":       {unavailable("dial tcp 10.0.0.9:80: connect: connection refused"), refused},
		"the tunnel's port":   {unavailable("dial tcp 10.0.0.1:8132: connect: connection refused"), unknown},
		"the tunnel hangs up": {unavailable("proxy error from 127.0.0.1: EOF"), unknown},
		"no permission":       {func(w http.ResponseWriter, _ *http.Request) { fail(w, 403, metav1.StatusReasonForbidden, "no") }, unknown},
		"all is dropped":      {silent, unknown},
		"silent, while a closed port refuses": {func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.URL.Path, "web:80/") {
				silent(w, r)
			} else {
				unavailable("dial tcp 10.0.0.9:1: connect: connection refused")(w, r)
			}
		}, accepted},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, got := open(t, c.proxy).fetch(diagnose.Question{Topic: diagnose.Connect, Object: pod, Port: 80}), accepted
			if r.err != nil {
				got = unknown
			} else if r.Refused != "" {
				got = refused
			}
			if got != c.want {
				t.Errorf("got %+v, want %s", r, c.want)
			}
		})
	}
}

func TestMasksEveryFormOfASecret(t *testing.T) {
	s := open(t, func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]any{"kind": "Secret", "apiVersion": "v1", "data": map[string][]byte{
			"short": []byte("1"), "word": []byte("hunter"), "longer": []byte("hunter2"), "file": []byte("first line\nsecond line\n"),
		}})
	})
	nstest.Eventually(t, time.Minute, func() error {
		_, err := s.Ask(diagnose.Question{Topic: diagnose.Keys, Object: diagnose.Ref{Kind: "Secret", Namespace: "shop", Name: "login"}})
		return err
	})
	if got, want := s.Mask("1: hunter2, aHVudGVyMg==, second line"), "1: ***, ***, ***"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// alias answers with one Service, which needs nothing else to be ready, once that exists.
func alias(exists func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch items := ""; {
		case r.URL.Query().Has("watch"), !strings.HasSuffix(r.URL.Path, "/services"):
			fail(w, 403, metav1.StatusReasonForbidden, "no")
		default:
			if exists() {
				items = `{"metadata": {"name": "web", "namespace": "shop"}, "spec": {"type": "ExternalName"}}`
			}
			fmt.Fprintf(w, `{"kind": "ServiceList", "apiVersion": "v1", "items": [%s]}`, items)
		}
	}
}

func webEvaluator() *diagnose.Evaluator {
	return &diagnose.Evaluator{Grace: time.Hour, Started: time.Now(), Scope: diagnose.Scope{Objects: []diagnose.Ref{{Kind: "Service", Namespace: "shop", Name: "web"}}}}
}

func TestFollowsThroughAnOutage(t *testing.T) {
	for name, watch := range map[string]http.HandlerFunc{
		"with no permission to watch":         alias(nil),
		"with watches that end with no event": func(http.ResponseWriter, *http.Request) { time.Sleep(1500 * time.Millisecond) },
	} {
		t.Run(name, func(t *testing.T) {
			var seen, lost atomic.Bool
			s := open(t, func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Query().Has("watch"):
					watch(w, r)
				case seen.Load() && !lost.Load():
					w.Header().Set("Content-Length", "99") // The answer breaks off.
				default:
					alias(lost.Load)(w, r)
				}
			})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			report, err := s.Follow(ctx, webEvaluator(), Follower{
				Lost: func(error) { lost.Store(true) },
				See:  func(r diagnose.Report) bool { seen.Store(true); return r.Verdict == diagnose.Ready },
			})
			if err != nil || !lost.Load() {
				t.Errorf("reported the outage: %t; got %v, %+v", lost.Load(), err, report)
			}
		})
	}
}

func TestExpiredCredentials(t *testing.T) {
	s := open(t, func(w http.ResponseWriter, _ *http.Request) {
		fail(w, 401, metav1.StatusReasonUnauthorized, "Unauthorized")
	})
	_, err := s.Diagnose(t.Context(), webEvaluator())
	if lost, ok := errors.AsType[*UnreachableError](err); !ok || !lost.Credentials || !strings.Contains(err.Error(), "expired") {
		t.Error(err)
	}
}

func TestFollowsTheServersClock(t *testing.T) {
	s, j := open(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
		alias(func() bool { return true })(w, r)
	}), webEvaluator()
	if _, err := s.Diagnose(t.Context(), j); err != nil || (j.Skew+time.Hour).Abs() > time.Minute {
		t.Errorf("the skew is %v: %v", j.Skew, err)
	}
}
