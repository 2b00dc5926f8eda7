package endpoint

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// verdict is the last answer to a probe. Anyone may ask, so one serves all who do within a second.
type verdict struct {
	mu    sync.Mutex
	at    time.Time
	fault string
}

func healthy(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, err := io.WriteString(w, "ok\n")
	return err
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) error {
	s.verdict.mu.Lock()
	if time.Since(s.verdict.at) > time.Second {
		s.verdict.fault = s.fault(context.WithoutCancel(r.Context()))
		s.verdict.at = time.Now()
	}
	fault := s.verdict.fault
	s.verdict.mu.Unlock()
	if fault != "" {
		return refuse(http.StatusServiceUnavailable, "%s", fault)
	}
	return healthy(w, r)
}

// fault is in fixed words, which tell a stranger no name, path or version. No tenant's cluster has a say in it.
func (s *Server) fault(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	switch {
	case s.Base.Full():
		return userapi.DiskFull
	case s.Records.Fresh.Get(ctx, client.ObjectKey{Name: v1.SystemNamespace}, &corev1.Namespace{}) != nil:
		return "the management API does not answer"
	}
	return ""
}
