package client

import (
	"context"
	"io"
	"net/url"
	"strconv"

	kube "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ServiceLogs opens the last lines of the service's own log, or of the log of a component of the management API.
func (c *Client) ServiceLogs(ctx context.Context, component string, lines int) (io.ReadCloser, error) {
	return c.open(ctx, userapi.RouteServiceLogs, url.Values{"component": {component}, "lines": {strconv.Itoa(lines)}}, nil)
}

// ServiceMetrics opens the service's Prometheus metrics.
func (c *Client) ServiceMetrics(ctx context.Context) (io.ReadCloser, error) {
	return c.open(ctx, userapi.RouteServiceMetrics, nil, nil)
}

// ListInProject reads all of the project's objects of one kind.
func (c *Client) ListInProject(ctx context.Context, list kube.ObjectList) error {
	return c.call(ctx, func(ctx context.Context) error { return c.api.List(ctx, list, kube.InNamespace(c.Project)) })
}
