package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// diskFullError returns an error that names a full disk as the cause, if the management API has failed while the service
// reports a full disk. It returns nil for any other error.
func (c *Client) diskFullError(ctx context.Context, err error) error {
	_, unanswered := errors.AsType[*url.Error](err)
	if !unanswered && !apierrors.IsInternalError(err) && !apierrors.IsTimeout(err) && !apierrors.IsServerTimeout(err) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	body, readyErr := c.open(ctx, userapi.RouteReady, nil, nil)
	if readyErr == nil {
		body.Close()
	}
	if failure, ok := errors.AsType[*rpc.Error](readyErr); !ok || failure.Message != userapi.DiskFull {
		return nil
	}
	return fmt.Errorf("the management API at %s cannot work, because the disk that holds the service's home is full; free some space there, and it recovers automatically", c.server)
}
