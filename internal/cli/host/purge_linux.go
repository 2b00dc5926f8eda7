package host

import (
	"context"

	"github.com/wetdock/wetdock/internal/home"
	"github.com/wetdock/wetdock/internal/purge"
	"github.com/wetdock/wetdock/internal/service"
)

func (linux) PurgeLosses(ctx context.Context, h home.Home) (purge.Losses, error) {
	return service.PurgeLosses(ctx, h)
}
