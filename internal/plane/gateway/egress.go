//go:build linux

package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/wire"
)

const maxRequest = 4 << 10

var established = []byte("HTTP/1.1 200 OK\r\n\r\n")

// serveEgress serves one HTTP CONNECT of the API server.
func (g *gateway) serveEgress(ctx context.Context, c net.Conn) {
	if st := g.connect(ctx, c); st != nil {
		tunnel.Join(st, c)
	} else {
		c.Close()
	}
}

func (g *gateway) connect(ctx context.Context, c net.Conn) *tunnel.Stream {
	_ = c.SetReadDeadline(time.Now().Add(handshakeTimeout))
	stop := context.AfterFunc(ctx, func() { c.Close() })
	target, early, err := readConnect(c)
	stop()
	if err != nil {
		refuse(c, http.StatusBadRequest, err)
		return nil
	}
	_ = c.SetReadDeadline(time.Time{})
	if target == wire.MembershipAddress {
		g.serveAuthWebhook(ctx, c)
		return nil
	}
	st, err := g.dial(ctx, target)
	if err != nil {
		refuse(c, http.StatusServiceUnavailable, err)
		return nil
	}
	if _, err = c.Write(established); err == nil {
		_, err = st.Write(early)
	}
	if err != nil {
		st.Refuse("the API server hung up")
		return nil
	}
	return st
}

// refuse puts the reason in the status line, the only part that the API server forwards to its client.
func refuse(w io.Writer, code int, reason error) {
	fmt.Fprintf(w, "HTTP/1.1 %d %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", code, tunnel.Printable(reason.Error()))
}

var requests = sync.Pool{New: func() any { return new([maxRequest]byte) }}

// readConnect returns a request's target, and the bytes that were read after the request. It ignores the headers.
func readConnect(r io.Reader) (target string, early []byte, err error) {
	buf := requests.Get().(*[maxRequest]byte)
	defer requests.Put(buf)
	for filled := 0; filled < len(buf); {
		n, err := r.Read(buf[filled:])
		filled += n
		if line, rest, complete := cutRequest(buf[:filled]); complete {
			fields := strings.Fields(string(line))
			if len(fields) != 3 || fields[0] != http.MethodConnect || !strings.HasPrefix(fields[2], "HTTP/1.") {
				return "", nil, errors.New("the gateway takes only CONNECT host:port")
			}
			return fields[1], bytes.Clone(rest), nil
		}
		if err != nil {
			return "", nil, fmt.Errorf("the request is incomplete: %w", err)
		}
	}
	return "", nil, fmt.Errorf("the request is longer than %d bytes", maxRequest)
}

// cutRequest returns the first line, and what follows the first empty line.
func cutRequest(b []byte) (first, rest []byte, complete bool) {
	newline := []byte("\n")
	first, rest, more := bytes.Cut(b, newline)
	for more {
		var line []byte
		line, rest, more = bytes.Cut(rest, newline)
		if more && len(bytes.TrimSuffix(line, []byte("\r"))) == 0 {
			return first, rest, true
		}
	}
	return nil, nil, false
}
