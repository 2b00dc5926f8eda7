// Package memlimit bounds the memory that one cluster's objects can take in a process that watches them.
package memlimit

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
)

// overhead approximates the structs and map entries of the smallest object.
const overhead = 1 << 10

// ObjectSize estimates how many bytes an API object takes. It returns zero for nil.
func ObjectSize(object any) int64 {
	switch o := object.(type) {
	case nil:
		return 0
	case interface{ Size() int }: // as a protocol buffer
		return overhead + int64(o.Size())
	}
	data, _ := json.Marshal(object) // The object was decoded from JSON, so this cannot fail.
	return overhead + int64(len(data))
}

// ErrTooLong is returned when a response exceeds its limit.
var ErrTooLong = errors.New("the API server's answer is too long")

// LimitResponses cuts a response off after limit bytes and calls exceeded, since a client buffers a whole list before
// its objects can be measured. A watch that delivers only changes may be of any length.
func LimitResponses(limit int64, exceeded func()) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper { return limitedTransport{next, limit, exceeded} }
}

type limitedTransport struct {
	next     http.RoundTripper
	limit    int64
	exceeded func()
}

func (b limitedTransport) WrappedRoundTripper() http.RoundTripper { return b.next }

func (b limitedTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := b.next.RoundTrip(req)
	query := req.URL.Query()
	changes := query.Get("watch") == "true" && query.Get("sendInitialEvents") != "true"
	if err == nil && !changes && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &limitedBody{resp.Body, b.limit, b.exceeded}
	}
	return resp, err
}

type limitedBody struct {
	io.ReadCloser
	left     int64
	exceeded func()
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.left -= int64(n)
	if b.left < 0 {
		b.exceeded()
		return 0, ErrTooLong
	}
	return n, err
}
