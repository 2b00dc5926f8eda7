// Package memlimit bounds the memory that one cluster's objects can take in a process that watches them.
package memlimit

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
)

// overhead stands for the structures and map entries of the smallest object.
const overhead = 1 << 10

// Weight is about how many bytes an API object takes, or zero for nil.
func Weight(object any) int64 {
	switch o := object.(type) {
	case nil:
		return 0
	case interface{ Size() int }: // as a protocol buffer
		return overhead + int64(o.Size())
	}
	data, _ := json.Marshal(object) // It was read from JSON.
	return overhead + int64(len(data))
}

// ErrTooLong ends an answer that has outgrown its limit.
var ErrTooLong = errors.New("the API server's answer is too long")

// Answers ends an answer after limit bytes and calls exceeded, since a client holds a whole list before anyone can
// weigh its objects. A watch that brings only changes may be of any length.
func Answers(limit int64, exceeded func()) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper { return bounded{next, limit, exceeded} }
}

type bounded struct {
	next     http.RoundTripper
	limit    int64
	exceeded func()
}

func (b bounded) WrappedRoundTripper() http.RoundTripper { return b.next }

func (b bounded) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.next.RoundTrip(req)
	query := req.URL.Query()
	changes := query.Get("watch") == "true" && query.Get("sendInitialEvents") != "true"
	if err == nil && !changes && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &body{resp.Body, b.limit, b.exceeded}
	}
	return resp, err
}

type body struct {
	io.ReadCloser
	left     int64
	exceeded func()
}

func (b *body) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.left -= int64(n); b.left < 0 {
		b.exceeded()
		return 0, ErrTooLong
	}
	return n, err
}
