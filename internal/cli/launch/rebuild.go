package launch

import (
	"context"
	"errors"
	"os"

	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/service"
)

// Rebuild puts the service of a backup into a home that is empty, or that holds that service while it is down. Up then starts it.
func Rebuild(ctx context.Context, o service.Options, from service.Origin, progress func(string)) error {
	if os.Geteuid() != 0 {
		return ErrNeedRoot
	}
	if err := preflight.Settle(); err != nil {
		return err
	}
	record, err := service.CheckRebuild(ctx, o, &from, progress)
	if err != nil {
		return err
	}
	unlock, err := lockHome(o.Home)
	if err != nil {
		return err
	}
	defer unlock()
	// A failure is not cleaned up after: the home may hold the store itself.
	if err := service.Rebuild(ctx, o.Home, record, from, progress); err != nil {
		return errors.Join(err, errors.New("once that is mended, run this again"))
	}
	return nil
}
