package client

import (
	"context"
	"encoding/json"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// StartOperation asks the service to check an operation and, unless it is a dry run, to start it. The checks may download Kubernetes.
func (c *Client) StartOperation(ctx context.Context, cluster string, request userapi.OperationRequest) (plan userapi.Plan, err error) {
	body, err := c.open(ctx, userapi.RouteOperate, nil, request, c.Project, cluster)
	if err != nil {
		return plan, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&plan)
	return plan, c.explain(ctx, err)
}

// Versions lists the available Kubernetes versions.
func (c *Client) Versions(ctx context.Context) ([]userapi.Version, error) {
	var list userapi.Versions
	err := c.callEndpoint(ctx, userapi.RouteVersions, nil, &list, c.Project)
	return list.Items, err
}
