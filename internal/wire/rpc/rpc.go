// Package rpc sends and serves the JSON calls over HTTP between wetdock's processes.
package rpc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// NewRequest builds a request for a route at base, such as "https://host:7443". args fill the route's placeholders in
// order. A body that is not an io.Reader is sent as JSON.
func NewRequest(ctx context.Context, base, route string, body any, args ...string) (*http.Request, error) {
	method, path, _ := strings.Cut(route, " ")
	parts := strings.Split(path, "/")
	for i, part := range parts {
		if strings.HasPrefix(part, "{") {
			parts[i] = url.PathEscape(args[0])
			args = args[1:]
		}
	}
	content, ok := body.(io.Reader)
	if !ok && body != nil {
		data, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content = bytes.NewReader(data)
	}
	return http.NewRequestWithContext(ctx, method, base+strings.Join(parts, "/"), content)
}

// Open sends the request and returns the body of a successful response. Any other status gives an *Error.
func Open(client *http.Client, req *http.Request) (io.ReadCloser, error) {
	resp, err := client.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 == 2 {
		return resp.Body, nil
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	rpcErr := &Error{}
	if json.Unmarshal(text, rpcErr) != nil || rpcErr.Message == "" {
		rpcErr.Message = fmt.Sprintf("%s: %s", resp.Status, bytes.TrimSpace(text))
	}
	rpcErr.Status = resp.StatusCode
	return nil, rpcErr
}

// Call is Open for a JSON response, which it decodes into result unless result is nil.
func Call(client *http.Client, req *http.Request, result any) error {
	body, err := Open(client, req)
	if err != nil {
		return err
	}
	defer body.Close()
	if result == nil {
		return nil
	}
	return json.NewDecoder(body).Decode(result)
}

// Cause strips the method and URL that net/http puts before an error.
func Cause(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}

// Flushing is a ResponseWriter that flushes after each write.
type Flushing struct{ http.ResponseWriter }

func (f Flushing) Write(p []byte) (int, error) {
	n, err := f.ResponseWriter.Write(p)
	if err == nil {
		err = http.NewResponseController(f.ResponseWriter).Flush()
	}
	return n, err
}
