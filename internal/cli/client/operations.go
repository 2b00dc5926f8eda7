package client

import (
	"context"
	"encoding/json"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// Operate has the service check an operation and, unless it is a dry run, begin it. The checks may download Kubernetes.
func (c *Client) Operate(ctx context.Context, cluster string, request userapi.OperationRequest) (plan userapi.Plan, err error) {
	body, err := c.open(ctx, userapi.RouteOperate, nil, request, c.Project, cluster)
	if err != nil {
		return plan, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&plan)
	return plan, c.explain(ctx, err)
}

// Versions lists the Kubernetes versions on offer.
func (c *Client) Versions(ctx context.Context) ([]userapi.Version, error) {
	var list userapi.Versions
	err := c.exchange(ctx, userapi.RouteVersions, nil, &list, c.Project)
	return list.Items, err
}
