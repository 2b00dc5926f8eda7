// Package staging makes a plane's data of a snapshot, beside the data in use, and swaps the two.
package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/plane"
)

// spare is the room that staging needs beyond its copies of the database: two programs, and etcd's log.
const spare = 384 << 20

// Data is where a plane's data is in each of its states. Its methods must be called one at a time.
type Data struct{ dir, live, bench, staged, former string }

// In describes the plane that has dataDir for its plane.DataDir. All but the data in use is kept in dir, on the same mount.
func In(dir, dataDir string) Data {
	return Data{dir, filepath.Join(dataDir, "etcd"), filepath.Join(dir, "bench"), filepath.Join(dir, "staged"), filepath.Join(dir, "former")}
}

// Exists tells whether there is data to start with.
func (d Data) Exists() bool { return exists(d.live) }

// IsStaged tells whether data waits for Swap.
func (d Data) IsStaged() bool { return exists(d.staged) }

// BenchSocket is where the etcd that a snapshot's Adapt is given listens.
func (d Data) BenchSocket() string { return filepath.Join(d.bench, benchSocket) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Stage makes new data, and leaves that in use alone. On failure it leaves nothing.
func (d Data) Stage(ctx context.Context, s plane.Snapshot, w Workshop) (err error) {
	if s.Own {
		db, err := d.openDatabase()
		if err != nil {
			return err
		}
		defer db.Close()
		s.Reader, s.Size = db, db.opened.Size()
	} else if err := disk.Erase(d.staged); err != nil {
		return err
	}
	if err := disk.Erase(d.bench); err != nil {
		return err
	}
	if free, err := disk.Free(d.dir); err == nil && free < 2*s.Size+spare {
		return fmt.Errorf("the disk that holds %s is %w; free %d MiB more there", d.dir, plane.ErrNoRoom, (2*s.Size+spare-free)>>20+1)
	}
	defer func() { err = errors.Join(err, disk.Erase(d.bench)) }()
	b := bench{w, d.bench}
	if err := b.furnish(s); err != nil {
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
	if s.Own {
		return nil
	}
	return move(filepath.Join(d.bench, benchData), d.staged)
}

// Swap puts the staged data in the place of that in use, which it keeps. No etcd may run.
func (d Data) Swap() error {
	var err error
	if exists(d.former) {
		err = disk.Erase(d.live) // It is from a restore that never served.
	} else if exists(d.live) {
		err = move(d.live, d.former)
	}
	if err != nil {
		return err
	}
	return move(d.staged, d.live)
}

// Discard deletes the staged data and the kept.
func (d Data) Discard() error {
	return errors.Join(disk.Erase(d.bench), disk.Erase(d.staged), disk.Erase(d.former))
}

// Wipe deletes the data in use. No etcd may run.
func (d Data) Wipe() error {
	if err := disk.Erase(d.bench); err != nil || !d.Exists() {
		return err
	}
	// Half of it must never pass for data.
	if err := move(d.live, d.bench); err != nil {
		return err
	}
	return disk.Erase(d.bench)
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
