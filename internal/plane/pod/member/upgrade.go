package member

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// upgrade sends a request, and returns its connection once the member has switched protocols. ctx limits only the request.
func (c Client) upgrade(ctx context.Context, route string, body any, args ...string) (net.Conn, error) {
	req, err := rpc.NewRequest(ctx, baseURL, route, body, args...)
	if err != nil {
		return nil, err
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(ctx, func() { conn.Close() })
	reader := bufio.NewReader(conn)
	err = req.Write(conn)
	if err == nil {
		err = readUpgradeResponse(reader, req)
	}
	if !release() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return bufferedConn{conn, reader}, nil
}

func readUpgradeResponse(reader *bufio.Reader, req *http.Request) error {
	resp, err := http.ReadResponse(reader, req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	refusal := &rpc.Error{Status: resp.StatusCode, Message: resp.Status}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(refusal) // Without a body, the status is enough.
	return refusal
}

// hijack is the member's side of upgrade. The request's body must have been read. The connection closes with the request.
func hijack(w http.ResponseWriter, r *http.Request) (bufferedConn, error) {
	conn, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return bufferedConn{}, err
	}
	context.AfterFunc(r.Context(), func() { conn.Close() })
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n") // The next read or write fails too.
	return bufferedConn{conn, rw.Reader}, nil
}

// bufferedConn is a connection from which some bytes have been read ahead.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (b bufferedConn) Read(p []byte) (int, error) { return b.reader.Read(p) }

func (b bufferedConn) CloseWrite() error {
	if conn, ok := b.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
