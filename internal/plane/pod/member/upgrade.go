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

// upgrade makes a request, and returns its connection once the member has agreed. ctx bounds only that.
func (c Client) upgrade(ctx context.Context, route string, body any, args ...string) (net.Conn, error) {
	req, err := rpc.NewRequest(ctx, base, route, body, args...)
	if err != nil {
		return nil, err
	}
	conn, err := c.connect(ctx)
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(ctx, func() { conn.Close() })
	reader := bufio.NewReader(conn)
	if err = req.Write(conn); err == nil {
		err = agreed(reader, req)
	}
	if !release() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return buffered{conn, reader}, nil
}

func agreed(reader *bufio.Reader, req *http.Request) error {
	resp, err := http.ReadResponse(reader, req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	refusal := &rpc.Error{Status: resp.StatusCode, Message: resp.Status}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(refusal) // The status will do.
	return refusal
}

// takeOver is the member's side of upgrade. The request's body must have been read. The connection ends with the request.
func takeOver(w http.ResponseWriter, r *http.Request) (buffered, error) {
	conn, rw, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return buffered{}, err
	}
	context.AfterFunc(r.Context(), func() { conn.Close() })
	_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n") // The next read or write fails too.
	return buffered{conn, rw.Reader}, nil
}

// buffered is a connection of which some has been read ahead.
type buffered struct {
	net.Conn
	reader *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.reader.Read(p) }

func (b buffered) CloseWrite() error {
	if conn, ok := b.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
