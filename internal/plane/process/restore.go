package process

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/wetdock/wetdock/internal/disk"
	"github.com/wetdock/wetdock/internal/plane"
)

// spare is the room that staging needs beyond its copies of the database: two programs, and etcd's log.
const spare = 384 << 20

// places are a plane's data in each of its states. All but live are out of the plane's reach.
type places struct{ live, bench, staged, former string }

func (r *Runner) places(id string) places {
	dir := r.sandbox(id).Dir
	return places{filepath.Join(r.Home.PlaneData(id), "etcd"), filepath.Join(dir, "bench"), filepath.Join(dir, "staged"), filepath.Join(dir, "former")}
}

// HasData implements plane.Restorer.
func (r *Runner) HasData(_ context.Context, id string) (bool, error) {
	return exists(r.places(id).live), nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Stage implements plane.Restorer.
func (r *Runner) Stage(ctx context.Context, id string, s plane.Snapshot) (err error) {
	dir, at := r.sandbox(id).Dir, r.places(id)
	user, err := r.ensureFolders(dir, id)
	if err != nil {
		return err
	}
	if err := errors.Join(disk.Erase(at.bench), disk.Erase(at.staged)); err != nil {
		return err
	}
	var outer, inner unix.Stat_t
	if errors.Join(unix.Stat(dir, &outer), unix.Stat(r.Home.PlaneData(id), &inner)) == nil && outer.Dev != inner.Dev {
		return fmt.Errorf("%s is a mount of its own, so nothing can be moved into it; mount the folder above it instead", r.Home.PlaneData(id))
	}
	if free, err := disk.Free(dir); err == nil && free < 2*s.Size+spare {
		return fmt.Errorf("the disk that holds %s is too full; free %d MiB more there", dir, (2*s.Size+spare-free)>>20+1)
	}
	defer func() { err = errors.Join(err, disk.Erase(at.bench)) }()
	b := bench{dir: at.bench, user: user}
	if err := b.furnish(r.Home.Programs(), s); err != nil {
		return err
	}
	if err := b.unpack(ctx, s.Bump); err != nil {
		return err
	}
	if s.Adapt != nil {
		if err := b.serve(ctx, s.Adapt); err != nil {
			return err
		}
	}
	return move(filepath.Join(at.bench, benchData), at.staged)
}

// Swap implements plane.Restorer.
func (r *Runner) Swap(ctx context.Context, id string) error {
	at := r.places(id)
	if !exists(at.staged) {
		return nil
	}
	if err := r.Stop(ctx, id); err != nil {
		return err
	}
	var err error
	if exists(at.former) {
		err = disk.Erase(at.live) // It is from a restore that never served.
	} else if exists(at.live) {
		err = move(at.live, at.former)
	}
	if err != nil {
		return err
	}
	return move(at.staged, at.live)
}

// Discard implements plane.Restorer.
func (r *Runner) Discard(_ context.Context, id string) error {
	at := r.places(id)
	return errors.Join(disk.Erase(at.bench), disk.Erase(at.staged), disk.Erase(at.former))
}

// move is durable before the record that follows it is.
func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(to))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
