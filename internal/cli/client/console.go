package client

import (
	"context"

	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ConsoleLink makes a link that signs a browser in as this client's person.
func (c *Client) ConsoleLink(ctx context.Context) (link userapi.ConsoleLink, err error) {
	err = c.exchange(ctx, userapi.RouteConsoleLink, nil, &link)
	return link, err
}
