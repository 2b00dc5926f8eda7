package etcd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// Snapshot streams the database as of the time when the call returns, followed by its SHA-256.
func (c Client) Snapshot(ctx context.Context) (io.ReadCloser, error) {
	req, err := rpc.NewRequest(ctx, "http://localhost", "POST /v3/maintenance/snapshot", struct{}{})
	if err != nil {
		return nil, err
	}
	body, err := rpc.Open(c.http(), req)
	if err != nil {
		return nil, fmt.Errorf("etcd's snapshot: %w", rpc.Cause(err))
	}
	s := &snapshot{Closer: body, messages: json.NewDecoder(body)}
	if err := s.next(); err != nil {
		body.Close()
		return nil, err
	}
	return s, nil
}

type snapshot struct {
	io.Closer
	messages *json.Decoder
	unread   []byte
}

func (s *snapshot) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		if err := s.next(); err != nil {
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *snapshot) next() error {
	var m struct {
		Result struct{ Blob []byte }
		Error  *struct{ Message string }
	}
	switch err := s.messages.Decode(&m); {
	case errors.Is(err, io.EOF):
		return io.EOF
	case err != nil:
		return fmt.Errorf("etcd's snapshot: %w", err)
	case m.Error != nil:
		return fmt.Errorf("etcd's snapshot: %s", m.Error.Message)
	}
	s.unread = m.Result.Blob
	return nil
}
