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
