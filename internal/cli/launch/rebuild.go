package launch

import (
	"context"
	"errors"
	"os"

	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/service/rebuild"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/service/single"
)

// Rebuild restores a service from a backup. The home must be empty, or hold that same service while it is down.
// Up then starts the service.
func Rebuild(ctx context.Context, o settings.Options, from rebuild.Origin, progress func(string)) error {
	if os.Geteuid() != 0 {
		return ErrNeedRoot
	}
	if err := preflight.PrepareProcess(); err != nil {
		return err
	}
	state, err := single.CheckRebuild(ctx, o, &from, progress)
	if err != nil {
		return err
	}
	unlock, err := lockHome(o.Home)
	if err != nil {
		return err
	}
	defer unlock()
	// Nothing is cleaned up after a failure, because the home may contain the backup store itself.
	if err := single.Rebuild(ctx, o.Home, state, from, progress); err != nil {
		return errors.Join(err, errors.New("once that is fixed, run this again"))
	}
	return nil
}
