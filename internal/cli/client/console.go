package client

import (
	"context"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ConsoleLink creates a link that signs a browser in as this client's user.
func (c *Client) ConsoleLink(ctx context.Context) (link userapi.ConsoleLink, err error) {
	err = c.callEndpoint(ctx, userapi.RouteConsoleLink, nil, &link)
	return link, err
}
