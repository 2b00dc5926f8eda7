package live

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/transport/spdy"

	"github.com/wetdock/wetdock/internal/diagnose"
)

// connectLoopback connects through a port-forward, which the node opens from inside the pod. It sends nothing.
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
		errorText string
		err       error
	}
	done := make(chan outcome, 1)
	// The upgrade ignores ctx once it has dialled, so the goroutine is left to exit when its connection closes.
	go func() {
		errorText, err := forward(ctx, upgrader, transport, req, q.Port)
		done <- outcome{errorText, err}
	}()
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case o := <-done:
		switch {
		case o.err != nil || ctx.Err() != nil:
			return "", s.explain(errors.Join(o.err, ctx.Err()), "create pods/portforward")
		case strings.Contains(strings.ToLower(o.errorText), "connection refused"):
			return o.errorText, nil
		case o.errorText != "" && !notHTTP.MatchString(o.errorText):
			return "", errors.New(o.errorText)
		}
		return "", nil
	}
}

func forward(
	ctx context.Context, upgrader spdy.Upgrader, transport http.RoundTripper, req *http.Request, port int32,
) (errorText string, _ error) {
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
	errorStream, err := conn.CreateStream(headers)
	if err != nil {
		return "", err
	}
	errorStream.Close() // This closes only the sending side.
	headers.Set(corev1.StreamType, corev1.StreamTypeData)
	data, err := conn.CreateStream(headers)
	if err != nil {
		return "", err
	}
	data.Close()
	go io.Copy(io.Discard, data) //nolint:errcheck // A greeting that nobody read would block the other stream.
	text, err := io.ReadAll(io.LimitReader(errorStream, 4<<10))
	return string(text), err
}
