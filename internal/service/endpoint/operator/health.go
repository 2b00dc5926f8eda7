package operator

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// readinessCache holds the result of the last readiness check. Anyone may ask, so one result serves all requests within a second.
type readinessCache struct {
	mu        sync.Mutex
	checkedAt time.Time
	problem   string
}

func healthy(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	_, err := io.WriteString(w, "ok\n")
	return err
}

func (h *handlers) ready(w http.ResponseWriter, r *http.Request) error {
	h.readiness.mu.Lock()
	if time.Since(h.readiness.checkedAt) > time.Second {
		h.readiness.problem = h.checkReadiness(context.WithoutCancel(r.Context()))
		h.readiness.checkedAt = time.Now()
	}
	problem := h.readiness.problem
	h.readiness.mu.Unlock()
	if problem != "" {
		return httpapi.Errorf(http.StatusServiceUnavailable, "%s", problem)
	}
	return healthy(w, r)
}

// checkReadiness returns why the service is not ready, or "". Its messages are fixed, so that they reveal no name,
// path or version to an unauthenticated client. No tenant's cluster affects the result.
func (h *handlers) checkReadiness(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	switch {
	case h.Platform.DiskFull():
		return userapi.DiskFull
	case h.Management.APIReader.Get(ctx, client.ObjectKey{Name: v1.SystemNamespace}, &corev1.Namespace{}) != nil:
		return "the management API does not answer"
	}
	return ""
}
