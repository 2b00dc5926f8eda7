package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"sync/atomic"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Info describes the service, and fails unless it is ready.
func (c *Client) Info(ctx context.Context) (info userapi.ServiceInfo, err error) {
	err = c.callEndpoint(ctx, userapi.RouteVersion, nil, &info)
	return info, err
}

// CheckCluster asks the service to fetch the cluster's Kubernetes version and to check the spec against its host.
// It forwards progress and warnings as they arrive. It returns the last event, which names any volumes that the spec would remove.
func (c *Client) CheckCluster(ctx context.Context, cluster *v1.Cluster, progress, warn func(string)) (last userapi.CheckEvent, err error) {
	body, err := c.open(ctx, userapi.RouteCheck, nil, cluster, c.Project)
	if err != nil {
		return last, err
	}
	defer body.Close()
	for events := json.NewDecoder(body); ; {
		var event userapi.CheckEvent
		if err := events.Decode(&event); err != nil {
			return last, c.explain(ctx, fmt.Errorf("the service broke off its check of the cluster (%w); try again", err))
		}
		if event.Progress != "" {
			progress(event.Progress)
		}
		if event.Warning != "" {
			warn(event.Warning)
		}
		if event.Error != "" {
			return last, errors.New(event.Error)
		}
		if event.Version != "" {
			return event, nil
		}
	}
}

// LogQuery chooses a log. The service has a default for each field that is zero.
type LogQuery struct {
	Component string
	Node      string
	Lines     int
	Follow    bool
}

// Logs opens the log of one component of a cluster.
func (c *Client) Logs(ctx context.Context, cluster string, q LogQuery) (io.ReadCloser, error) {
	query := url.Values{}
	if q.Component != "" {
		query.Set("component", q.Component)
	}
	if q.Node != "" {
		query.Set("node", q.Node)
	}
	if q.Lines != 0 {
		query.Set("lines", strconv.Itoa(q.Lines))
	}
	if q.Follow {
		query.Set("follow", "true")
	}
	return c.open(ctx, userapi.RouteLogs, query, nil, c.Project, cluster)
}

// Metrics opens the Prometheus metrics of a cluster's gateway or, if node is set, of that node's agent.
func (c *Client) Metrics(ctx context.Context, cluster, node string) (io.ReadCloser, error) {
	query := url.Values{}
	if node != "" {
		query.Set("node", node)
	}
	return c.open(ctx, userapi.RouteMetrics, query, nil, c.Project, cluster)
}

// LoadImage uploads an archive for all nodes of a cluster.
func (c *Client) LoadImage(ctx context.Context, cluster string, archive io.Reader) (image v1.Image, err error) {
	source := &upload{from: archive}
	body, err := c.open(ctx, userapi.RouteLoadImage, nil, source, c.Project, cluster)
	if err != nil {
		// A failure to read the archive looks like a connection failure, and must not be blamed on the service.
		if failure := source.err.Load(); failure != nil && ctx.Err() == nil {
			err = *failure
		}
		return image, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&image)
	return image, c.explain(ctx, err)
}

type upload struct {
	from io.Reader
	err  atomic.Pointer[error] // the transport reads in a goroutine of its own
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.from.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		u.err.Store(&err)
	}
	return n, err
}

// CreateToken creates a token with which machines join a cluster.
func (c *Client) CreateToken(ctx context.Context, cluster string, request userapi.TokenRequest) (token userapi.TokenInfo, err error) {
	err = c.callEndpoint(ctx, userapi.RouteCreateToken, request, &token, c.Project, cluster)
	return token, err
}

// Tokens lists a cluster's live tokens.
func (c *Client) Tokens(ctx context.Context, cluster string) ([]userapi.TokenInfo, error) {
	var list userapi.TokenList
	err := c.callEndpoint(ctx, userapi.RouteListTokens, nil, &list, c.Project, cluster)
	return list.Items, err
}

// RevokeToken revokes a token. Machines that joined with it stay in the cluster.
func (c *Client) RevokeToken(ctx context.Context, cluster, id string) error {
	return c.callEndpoint(ctx, userapi.RouteRevokeToken, nil, nil, c.Project, cluster, id)
}

// GC asks the service to remove orphaned resources or, with dryRun, to list them. With all, it includes those that need confirmation.
func (c *Client) GC(ctx context.Context, dryRun, all bool) ([]userapi.Orphan, error) {
	query := url.Values{}
	if dryRun {
		query.Set("dry-run", "true")
	}
	if all {
		query.Set("all", "true")
	}
	body, err := c.open(ctx, userapi.RouteGC, query, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	var garbage userapi.Garbage
	err = json.NewDecoder(body).Decode(&garbage)
	return garbage.Items, c.explain(ctx, err)
}

func (c *Client) callEndpoint(ctx context.Context, route string, body, result any, args ...string) error {
	return c.call(ctx, func(ctx context.Context) error {
		req, err := rpc.NewRequest(ctx, c.server, route, body, args...)
		if err != nil {
			return err
		}
		return rpc.Call(c.endpoint, req, result)
	})
}

func (c *Client) open(ctx context.Context, route string, query url.Values, body any, args ...string) (io.ReadCloser, error) {
	req, err := rpc.NewRequest(ctx, c.server, route, body, args...)
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = query.Encode()
	answer, err := rpc.Open(c.endpoint, req)
	return answer, c.explain(ctx, err)
}
