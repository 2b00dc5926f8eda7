package artifacts

import (
	"context"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
)

const (
	// How often remote sources are asked for new versions, and how long that may take.
	remoteInterval = time.Hour
	remoteTimeout  = time.Minute
)

// Offered lists the versions that channels choose from, oldest first.
func (s *Manager) Offered(ctx context.Context) ([]string, error) {
	remote, err := await(ctx, s, "offered", remoteInterval, nil, func(ctx context.Context, _ binaries.Progress) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, remoteTimeout)
		defer cancel()
		return s.Cache.Remote(ctx), nil
	})
	if err != nil {
		return nil, err
	}
	return s.Cache.Offered(ctx, remote), nil
}
