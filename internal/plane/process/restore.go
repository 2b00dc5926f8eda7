package process

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/plane/etcd"
	"github.com/wetdock/wetdock/internal/plane/staging"
)

// data returns the plane's data directories. The plane can reach only the live data.
func (r *Runner) data(id string) staging.Data {
	return staging.In(r.sandbox(id).Dir, r.Home.PlaneData(id))
}

// HasData implements plane.Restorer.
func (r *Runner) HasData(_ context.Context, id string) (bool, error) {
	return r.data(id).Exists(), nil
}

// Stage implements plane.Restorer.
func (r *Runner) Stage(ctx context.Context, id string, s plane.Snapshot) error {
	dir := r.sandbox(id).Dir
	user, err := r.ensureDirs(dir, id)
	if err != nil {
		return err
	}
	var outer, inner unix.Stat_t
	if errors.Join(unix.Stat(dir, &outer), unix.Stat(r.Home.PlaneData(id), &inner)) == nil && outer.Dev != inner.Dev {
		return fmt.Errorf("%s is a mount of its own, so nothing can be moved into it; mount its parent directory instead", r.Home.PlaneData(id))
	}
	size := s.Size
	if s.FromOwnDatabase {
		size = disk.Usage(filepath.Join(r.Home.PlaneData(id), "etcd", etcd.DatabaseFile))
	}
	// A rebuild repairs the service itself, so it may use the reserve too.
	if err := capacity.CheckDisk(r.Home, 2*size); err != nil && !s.UseReserve && id != r.ServiceID {
		return err
	}
	return r.data(id).Stage(ctx, s, staging.Options{BinariesDir: r.Home.Binaries(), User: user})
}

// Swap implements plane.Restorer.
func (r *Runner) Swap(ctx context.Context, id string) error {
	if !r.data(id).IsStaged() {
		return nil
	}
	if err := r.Stop(ctx, id); err != nil {
		return err
	}
	return r.data(id).Swap()
}

// Discard implements plane.Restorer.
func (r *Runner) Discard(_ context.Context, id string) error { return r.data(id).Discard() }
