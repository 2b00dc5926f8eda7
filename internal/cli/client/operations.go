package client

import (
	"context"
	"encoding/json"

	"github.com/wetdock/wetdock/internal/wire"
)

// Operate has the service check an operation and, unless it is a dry run, begin it. The checks may download Kubernetes.
func (c *Client) Operate(ctx context.Context, cluster string, request wire.OperationRequest) (plan wire.Plan, err error) {
	body, err := c.open(ctx, wire.RouteOperate, nil, request, c.Project, cluster)
	if err != nil {
		return plan, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&plan)
	return plan, c.explain(ctx, err)
}

// Versions lists the Kubernetes versions on offer.
func (c *Client) Versions(ctx context.Context) ([]wire.Version, error) {
	var list wire.Versions
	err := c.exchange(ctx, wire.RouteVersions, nil, &list, c.Project)
	return list.Items, err
}
