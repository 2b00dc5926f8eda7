package storepod

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/wetdock/wetdock/internal/wire/rpc"
)

// section is one top-level directory of the store's volume, as a store.Volume.
type section struct {
	client *Client
	name   string
}

func (p section) args(name string) []string {
	dir, file, _ := strings.Cut(name, "/")
	return []string{p.name, dir, file}
}

func (p section) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	p.client.awaitStart(ctx)
	from, to := io.Pipe()
	sent := make(chan error)
	go func() {
		// The writer must receive the cause, so the transport must not close the pipe.
		err := p.client.call(ctx, routePut, io.NopCloser(from), nil, p.args(name)...)
		from.CloseWithError(err)
		sent <- err
	}()
	err := write(to)
	if err != nil {
		to.CloseWithError(errors.New("given up")) // This aborts the request, and the store keeps nothing.
	}
	to.Close()
	return cmp.Or(err, <-sent)
}

func (p section) Get(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	p.client.awaitStart(ctx)
	return p.client.open(ctx, routeGet, p.args(name)...)
}

func (p section) Delete(ctx context.Context, name string) error {
	return p.client.call(ctx, routeDelete, nil, nil, p.args(name)...)
}

func (p section) Rename(ctx context.Context, from, to string) error {
	return p.client.call(ctx, routeRename, nil, nil, append(p.args(from), path.Base(to))...)
}

func (p section) List(ctx context.Context) (names []string, err error) {
	p.client.awaitStart(ctx)
	err = p.client.call(ctx, routeList, nil, &names, p.name)
	return names, err
}

func (c *Client) open(ctx context.Context, route string, args ...string) (io.ReadCloser, int64, error) {
	req, err := rpc.NewRequest(ctx, baseURL, route, nil, args...)
	if err != nil {
		return nil, 0, err
	}
	m := &lengthRecorder{RoundTripper: c.http.Transport}
	body, err := rpc.Open(&http.Client{Transport: m}, req)
	if err != nil {
		return nil, 0, wrapError(err)
	}
	return download{body}, m.length, nil
}

// lengthRecorder records the length of a response.
type lengthRecorder struct {
	http.RoundTripper
	length int64
}

func (m *lengthRecorder) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.RoundTripper.RoundTrip(req)
	if err == nil {
		m.length = resp.ContentLength
	}
	return resp, err
}

type download struct{ io.ReadCloser }

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // io.Reader returns io.EOF unwrapped.
		err = wrapError(err)
	}
	return n, err
}
