// Package staging turns a snapshot into a plane's data, beside the live data, and swaps the two.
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

// overhead is the space that staging needs beyond its copies of the database: two binaries, and etcd's log.
const overhead = 384 << 20

// Data holds the directories of a plane's live, staged and previous data. Its methods must be called one at a time.
type Data struct{ dir, live, work, staged, previous string }

// In returns the Data of the plane whose plane.DataDir is dataDir. All but the live data is kept in dir, on the same mount.
func In(dir, dataDir string) Data {
	return Data{dir, filepath.Join(dataDir, "etcd"), filepath.Join(dir, "bench"), filepath.Join(dir, "staged"), filepath.Join(dir, "former")}
}

// Exists reports whether there is data to start with.
func (d Data) Exists() bool { return exists(d.live) }

// IsStaged reports whether data waits for Swap.
func (d Data) IsStaged() bool { return exists(d.staged) }

// EtcdSocket returns the socket of the etcd that is passed to a snapshot's Adapt.
func (d Data) EtcdSocket() string { return filepath.Join(d.work, workSocket) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Stage creates new data, and does not touch the live data. On failure it leaves nothing behind.
func (d Data) Stage(ctx context.Context, s plane.Snapshot, w Options) (err error) {
	if s.FromOwnDatabase {
		db, err := d.openDatabase()
		if err != nil {
			return err
		}
		defer db.Close()
		s.Reader, s.Size = db, db.opened.Size()
	} else if err := disk.Erase(d.staged); err != nil {
		return err
	}
	if err := disk.Erase(d.work); err != nil {
		return err
	}
	if free, err := disk.Free(d.dir); err == nil && free < 2*s.Size+overhead {
		return fmt.Errorf("the disk that holds %s is %w; free %d MiB more there", d.dir, plane.ErrNoSpace, (2*s.Size+overhead-free)>>20+1)
	}
	defer func() { err = errors.Join(err, disk.Erase(d.work)) }()
	b := workDir{w, d.work}
	if err := b.setUp(s); err != nil {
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
	if s.FromOwnDatabase {
		return nil
	}
	return move(filepath.Join(d.work, workData), d.staged)
}

// Swap replaces the live data with the staged data, and keeps the previous data. No etcd may run.
func (d Data) Swap() error {
	var err error
	if exists(d.previous) {
		err = disk.Erase(d.live) // The live data is from a restore that never served.
	} else if exists(d.live) {
		err = move(d.live, d.previous)
	}
	if err != nil {
		return err
	}
	return move(d.staged, d.live)
}

// Discard deletes the staged data and the previous data.
func (d Data) Discard() error {
	return errors.Join(disk.Erase(d.work), disk.Erase(d.staged), disk.Erase(d.previous))
}

// Wipe deletes the live data. No etcd may run.
func (d Data) Wipe() error {
	if err := disk.Erase(d.work); err != nil || !d.Exists() {
		return err
	}
	// Rename first, so that half-deleted data is never mistaken for valid data.
	if err := move(d.live, d.work); err != nil {
		return err
	}
	return disk.Erase(d.work)
}

// move renames and syncs, so that the rename is durable before any state that the caller saves afterwards.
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
