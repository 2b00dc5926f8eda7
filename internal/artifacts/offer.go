package artifacts

import (
	"context"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

const (
	// The sources beyond this host are asked for new versions so often, and for so long.
	askEvery = time.Hour
	askLimit = time.Minute
)

// Offered lists the versions that channels choose from, oldest first.
func (s *Supply) Offered(ctx context.Context) ([]string, error) {
	remote, err := await(ctx, s, "offered", askEvery, nil, func(ctx context.Context, _ binaries.Progress) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, askLimit)
		defer cancel()
		return s.Cache.Remote(ctx), nil
	})
	if err != nil {
		return nil, err
	}
	return s.Cache.Offered(ctx, remote), nil
}
