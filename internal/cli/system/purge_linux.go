package system

import (
	"context"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/service/purge"
	"github.com/wetdock/wetdock/internal/service/single"
)

func (linux) PurgeLosses(ctx context.Context, h home.Home) (purge.Losses, error) {
	return single.PurgeLosses(ctx, h)
}
