package inspect

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport/spdy"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// probePath is one that no program acts on, and that explains itself in an access log.
const probePath = "wetdock-probe"

func (s *Source) pod(r diagnose.Ref, suffix string) *rest.Request {
	return s.core.Get().Namespace(r.Namespace).Resource("pods").Name(r.Name + suffix)
}

// connect goes through the API server's proxy, which dials the pod's address as a Service's client would. Any answer will do.
func (s *Source) connect(ctx context.Context, q diagnose.Question) (refused string, _ error) {
	address := s.pod(q.Object, fmt.Sprint(":", q.Port)).SubResource("proxy", probePath).URL()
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
	if resp.StatusCode < http.StatusBadRequest || json.NewDecoder(io.LimitReader(resp.Body, 16<<10)).Decode(&status) != nil || status.Kind != "Status" {
		return "", nil //nolint:nilerr // The pod itself has answered.
	}
	return readProxyFailure(status, q.Port)
}

var (
	dialFailure = regexp.MustCompile(`dial|proxy error|[Nn]o agent|rpc error|tunnel`)
	notHTTP     = regexp.MustCompile(`EOF|malformed|connection reset|broken pipe|connection broken|closed|was cut`)
)

// readProxyFailure tells a closed port from one that does not speak HTTP, and both from trouble on the way.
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

// connectLoopback goes through a port-forward, which the node makes from inside the pod. It sends nothing.
func (s *Source) connectLoopback(ctx context.Context, q diagnose.Question) (refused string, _ error) {
	transport, upgrader, err := spdy.RoundTripperFor(s.config)
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.pod(q.Object, "").SubResource("portforward").URL().String(), nil)
	if err != nil {
		return "", err
	}
	type outcome struct {
		complaint string
		err       error
	}
	done := make(chan outcome, 1)
	// The upgrade does not heed ctx once it has dialled, so it is left to end with its connection.
	go func() {
		complaint, err := forward(ctx, upgrader, transport, req, q.Port)
		done <- outcome{complaint, err}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case o := <-done:
		switch {
		case o.err != nil || ctx.Err() != nil:
			return "", s.explain(errors.Join(o.err, ctx.Err()), "create pods/portforward")
		case strings.Contains(strings.ToLower(o.complaint), "connection refused"):
			return o.complaint, nil
		case o.complaint != "" && !notHTTP.MatchString(o.complaint):
			return "", errors.New(o.complaint)
		}
		return "", nil
	}
}

func forward(ctx context.Context, upgrader spdy.Upgrader, transport http.RoundTripper, req *http.Request, port int32) (complaint string, _ error) {
	conn, _, err := spdy.NegotiateStreaming(upgrader, &http.Client{Transport: transport}, req, "portforward.k8s.io")
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	headers := http.Header{}
	headers.Set(corev1.PortHeader, strconv.Itoa(int(port)))
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	headers.Set(corev1.StreamType, corev1.StreamTypeError)
	complaints, err := conn.CreateStream(headers)
	if err != nil {
		return "", err
	}
	complaints.Close() // Only our half.
	headers.Set(corev1.StreamType, corev1.StreamTypeData)
	data, err := conn.CreateStream(headers)
	if err != nil {
		return "", err
	}
	data.Close()
	go io.Copy(io.Discard, data) //nolint:errcheck // A greeting that nobody read would block the other stream.
	text, err := io.ReadAll(io.LimitReader(complaints, 4<<10))
	return string(text), err
}

// kubelet asks the API server for something that only a node can give.
func (s *Source) kubelet(ctx context.Context, q diagnose.Question) (refused string, _ error) {
	req, right := s.core.Get().Resource("nodes").Name(q.Object.Name).SubResource("proxy", "healthz", "ping"), "get nodes/proxy"
	if q.Container != "" {
		req, right = s.pod(q.Object, "").SubResource("log").Param("container", q.Container).Param("tailLines", "0"), "get pods/log"
	}
	err := req.MaxRetries(0).Do(ctx).Error()
	if apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) {
		return err.Error(), nil
	}
	return "", s.explain(err, right)
}
