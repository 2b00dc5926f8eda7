package live

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// probePath is a path that no program acts on, and that explains itself in an access log.
const probePath = "wetdock-probe"

func (s *Source) pod(r diagnose.Ref, suffix string) *rest.Request {
	return s.core.Get().Namespace(r.Namespace).Resource("pods").Name(r.Name + suffix)
}

// A port that stays silent for silenceTimeout is compared several times with a port that nothing uses.
const (
	silenceTimeout = 100 * time.Millisecond
	comparisons    = 3
	unusedPort     = 1
)

// connect checks whether a pod's address accepts connections on a port. The proxy shows that only through the
// pod's response, and a program that does not speak HTTP may send none. Such a port counts as open if a closed
// port of the same pod refuses promptly in the meantime.
func (s *Source) connect(ctx context.Context, q diagnose.Question) (refused string, _ error) {
	var wg sync.WaitGroup
	defer wg.Wait()
	errSilent := errors.New("open, but silent")
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	wg.Go(func() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(silenceTimeout):
		}
		for range comparisons {
			if refused, _ := s.request(ctx, q.Object, unusedPort); refused == "" {
				return
			}
		}
		cancel(errSilent)
	})
	refused, err := s.request(ctx, q.Object, q.Port)
	if err != nil && errors.Is(context.Cause(ctx), errSilent) {
		return "", nil
	}
	return refused, err
}

// request goes through the API server's proxy, which dials the pod's address as a Service's client would. Any answer will do.
func (s *Source) request(ctx context.Context, pod diagnose.Ref, port int32) (refused string, _ error) {
	if port == 6379 || port == 26379 {
		pod.Name = "https:" + pod.Name // Redis logs plain HTTP as an attack.
	}
	address := s.pod(pod, fmt.Sprint(":", port)).SubResource("proxy", probePath).URL()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return "", err
	}
	resp, err := s.http.Do(req)
	if err != nil {
		return "", s.explain(err, "")
	}
	defer resp.Body.Close()
	var status metav1.Status
	if resp.StatusCode < http.StatusBadRequest ||
		json.NewDecoder(io.LimitReader(resp.Body, 16<<10)).Decode(&status) != nil || status.Kind != "Status" {
		return "", nil // The pod itself has answered.
	}
	return readProxyFailure(status, port)
}

var (
	dialFailure = regexp.MustCompile(`dial|proxy error|[Nn]o agent|rpc error|tunnel`)
	notHTTP     = regexp.MustCompile(`EOF|malformed|connection reset|broken pipe|connection broken|closed|was cut|tls: |HTTPS client`)
)

// readProxyFailure distinguishes a closed port, a port that does not speak HTTP, and a failure on the way to the pod.
func readProxyFailure(status metav1.Status, port int32) (refused string, _ error) {
	switch message := status.Message; {
	case status.Reason == metav1.StatusReasonForbidden:
		return "", fmt.Errorf("%w get pods/proxy", diagnose.ErrForbidden)
	case regexp.MustCompile(fmt.Sprintf(`:%d: (connect: )?connection refused`, port)).MatchString(message):
		return message, nil
	case !dialFailure.MatchString(message) && notHTTP.MatchString(message):
		return "", nil
	default:
		return "", errors.New(message)
	}
}

// kubelet checks that the API server reaches a kubelet, by requesting something that only the kubelet can serve.
func (s *Source) kubelet(ctx context.Context, q diagnose.Question) (refused string, _ error) {
	req := s.core.Get().Resource("nodes").Name(q.Object.Name).SubResource("proxy", "healthz", "ping")
	permission := "get nodes/proxy"
	if q.Container != "" {
		req = s.pod(q.Object, "").SubResource("log").Param("container", q.Container).Param("tailLines", "0")
		permission = "get pods/log"
	}
	err := req.MaxRetries(0).Do(ctx).Error()
	if apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) {
		return err.Error(), nil
	}
	return "", s.explain(err, permission)
}
