package installation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"
)

// closeGrace is how long a closed connection may take to flush its data, and a failed one to report its error.
const closeGrace = 2 * time.Second

// Forward returns the Dial for a process outside the host cluster. It uses the API server's port-forward, and arrives on
// the pod's loopback. If nothing listens there, only the first read fails.
//
// Each connection has its own connection to the API server, since one stalled stream of a port-forward blocks the others.
func Forward(config *rest.Config) Dial {
	config = rest.CopyConfig(config)
	config.NextProtos = []string{"http/1.1"} // HTTP/2 has no upgrades.
	transport, errTransport := rest.TransportFor(config)
	base, _, errURL := rest.DefaultServerUrlFor(config)
	return func(ctx context.Context, pod *corev1.Pod, port int) (c net.Conn, err error) {
		to := podAddr(fmt.Sprintf("%s/%s:%d", pod.Namespace, pod.Name, port))
		var socket io.ReadWriteCloser
		if err = errors.Join(errTransport, errURL); err == nil {
			socket, err = upgrade(ctx, transport, base.JoinPath("api/v1/namespaces", pod.Namespace, "pods", pod.Name, "portforward").String())
		}
		if err == nil {
			c, err = forward(ctx, socket, to, port)
		}
		if err != nil {
			return nil, fmt.Errorf("port-forward to %s: %w", to, err)
		}
		return c, nil
	}
}

func upgrade(ctx context.Context, transport http.RoundTripper, url string) (io.ReadWriteCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set(httpstream.HeaderConnection, httpstream.HeaderUpgrade)
	req.Header.Set(httpstream.HeaderUpgrade, spdy.HeaderSpdy31)
	req.Header.Set(httpstream.HeaderProtocolVersion, "portforward.k8s.io")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if socket, ok := resp.Body.(io.ReadWriteCloser); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		return socket, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 4<<10))
	if status := (metav1.Status{}); json.Unmarshal(text, &status) == nil && status.Message != "" {
		return nil, errors.New(status.Message)
	}
	return nil, fmt.Errorf("%s: %q", resp.Status, text)
}

// upgraded adapts a socket to net.Conn for SPDY, which only reads, writes and closes it.
type upgraded struct {
	net.Conn
	socket io.ReadWriteCloser
}

func (u upgraded) Read(p []byte) (int, error)  { return u.socket.Read(p) }
func (u upgraded) Write(p []byte) (int, error) { return u.socket.Write(p) }
func (u upgraded) Close() error                { return u.socket.Close() }

func forward(ctx context.Context, socket io.ReadWriteCloser, to podAddr, port int) (net.Conn, error) {
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	session, err := spdy.NewClientConnectionWithPings(upgraded{socket: socket}, 5*time.Second)
	if err != nil {
		stop()
		return nil, errors.Join(err, socket.Close())
	}
	closeAll := sync.OnceFunc(func() {
		socket.Close() // Close the socket first, so that a blocked write cannot stall the session's close.
		session.Close()
	})
	var errStream, data httpstream.Stream
	opened := make(chan error, 1)
	go func() {
		open := func(kind string) (httpstream.Stream, error) {
			headers := http.Header{}
			headers.Set(corev1.StreamType, kind)
			headers.Set(corev1.PortHeader, strconv.Itoa(port))
			headers.Set(corev1.PortForwardRequestIDHeader, "0")
			return session.CreateStream(headers) // This takes no context, and times out after 30 s.
		}
		var err error
		if errStream, err = open(corev1.StreamTypeError); err == nil {
			data, err = open(corev1.StreamTypeData)
		}
		opened <- err
	}()
	select {
	case err = <-opened:
	case <-ctx.Done():
	}
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		closeAll()
		return nil, err
	}
	return newForwardedConn(to, data, errStream, closeAll), nil
}
