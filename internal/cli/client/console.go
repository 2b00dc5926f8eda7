package client

import (
	"context"

	"github.com/wetdock/wetdock/internal/wire"
)

// ConsoleLink makes a link that signs a browser in as this client's person.
func (c *Client) ConsoleLink(ctx context.Context) (link wire.ConsoleLink, err error) {
	err = c.exchange(ctx, wire.RouteConsoleLink, nil, &link)
	return link, err
}
