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

// part is one part of the store's volume, as a store.Volume.
type part struct {
	client *Client
	name   string
}

func (p part) args(name string) []string {
	folder, file, _ := strings.Cut(name, "/")
	return []string{p.name, folder, file}
}

func (p part) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	p.client.awaitStart(ctx)
	from, to := io.Pipe()
	sent := make(chan error)
	go func() {
		// The writer is to hear the cause, so the transport must not close the pipe.
		err := p.client.call(ctx, routePut, io.NopCloser(from), nil, p.args(name)...)
		from.CloseWithError(err)
		sent <- err
	}()
	err := write(to)
	if err != nil {
		to.CloseWithError(errors.New("given up")) // This breaks off the request, and the store keeps nothing.
	}
	to.Close()
	return cmp.Or(err, <-sent)
}

func (p part) Get(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	p.client.awaitStart(ctx)
	return p.client.open(ctx, routeGet, p.args(name)...)
}

func (p part) Delete(ctx context.Context, name string) error {
	return p.client.call(ctx, routeDelete, nil, nil, p.args(name)...)
}

func (p part) Rename(ctx context.Context, from, to string) error {
	return p.client.call(ctx, routeRename, nil, nil, append(p.args(from), path.Base(to))...)
}

func (p part) List(ctx context.Context) (names []string, err error) {
	p.client.awaitStart(ctx)
	err = p.client.call(ctx, routeList, nil, &names, p.name)
	return names, err
}

func (c *Client) open(ctx context.Context, route string, args ...string) (io.ReadCloser, int64, error) {
	req, err := rpc.NewRequest(ctx, base, route, nil, args...)
	if err != nil {
		return nil, 0, err
	}
	m := &measuring{RoundTripper: c.http.Transport}
	body, err := rpc.Open(&http.Client{Transport: m}, req)
	if err != nil {
		return nil, 0, explain(err)
	}
	return download{body}, m.length, nil
}

// measuring notes the length of an answer.
type measuring struct {
	http.RoundTripper
	length int64
}

func (m *measuring) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := m.RoundTripper.RoundTrip(req)
	if err == nil {
		m.length = resp.ContentLength
	}
	return resp, err
}

type download struct{ io.ReadCloser }

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // As io.Reader has it.
		err = explain(err)
	}
	return n, err
}
