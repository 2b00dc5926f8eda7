//go:build linux

package frontdoor

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

// maxHello is several times the largest ClientHello in use, post-quantum keys included.
const maxHello = 16 << 10

// readName reads a ClientHello, and returns the name that it asks for, if any, and all the bytes that it read.
func readName(r io.Reader) (name string, read []byte, err error) {
	var seen bytes.Buffer
	var found bool
	err = tls.Server(readOnlyConn{r: io.TeeReader(io.LimitReader(r, maxHello), &seen)}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			name, found = hello.ServerName, true
			return nil, errors.ErrUnsupported // Aborts the handshake, which the backend must perform.
		},
	}).Handshake()
	if !found {
		return "", seen.Bytes(), fmt.Errorf("no TLS hello of at most %d bytes: %w", maxHello, err)
	}
	return name, seen.Bytes(), nil
}

// readOnlyConn lets crypto/tls read from the client, but not answer.
type readOnlyConn struct {
	net.Conn
	r io.Reader
}

func (m readOnlyConn) Read(p []byte) (int, error) { return m.r.Read(p) }
func (readOnlyConn) Write(p []byte) (int, error)  { return len(p), nil }

// looksLikeHTTP reports whether the client began with a method, as a browser does for an http:// address.
func looksLikeHTTP(read []byte) bool {
	method, _, ok := bytes.Cut(read, []byte(" "))
	return ok && len(method) >= 3 && len(bytes.Trim(method, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")) == 0
}

const useTLS = "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain\r\n\r\nThis is wetdock's front door, which speaks only TLS. Use https://.\n"

// unrecognizedName is the fatal TLS alert for a name that no backend serves.
var unrecognizedName = []byte{21, 3, 3, 0, 2, 2, 112}
