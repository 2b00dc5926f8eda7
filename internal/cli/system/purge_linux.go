package system

import (
	"context"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/purge"
)

func (linux) PurgeLosses(ctx context.Context, h home.Home) (purge.Losses, error) {
	return service.PurgeLosses(ctx, h)
}
