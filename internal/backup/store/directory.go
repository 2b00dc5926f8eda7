package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/wetdock/wetdock/internal/linux/disk"
)

const (
	// minFree is the space that is left free, since every etcd may depend on the same disk.
	minFree = 128 << 20
	// checkInterval is how many bytes are written between checks of the free space.
	checkInterval = 8 << 20
)

// locks holds a mutex for each store's directory, so that a hung mount does not block other stores.
var locks sync.Map

// Directory is a store on a disk of this host.
type Directory struct {
	Dir string
	// Own marks wetdock's own directory, which exists only while it holds something. Any other directory may be a missing mount.
	Own bool
	// Marker, if set, is the required content of the directory's marker file.
	Marker string
	// Name replaces the path in errors, and Remedy replaces the default advice for backups.
	Name, Remedy string
}

// lock keeps an empty directory from being removed while a file is created in it.
func (d Directory) lock() (unlock func()) {
	found, _ := locks.LoadOrStore(d.Dir, new(sync.Mutex))
	mu := found.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

func (d Directory) paths(name string) (final, partial string) {
	final = filepath.Join(d.Dir, name)
	return final, final + ".partial"
}

func (d Directory) checkMounted() error {
	if _, err := os.Stat(d.Dir); err != nil && !d.Own {
		return fmt.Errorf("the store %s is unreachable: %w; mount it, or choose another with wetdock backup store",
			d.Dir, errors.Unwrap(err))
	}
	if d.Marker != "" && d.readMarker() != d.Marker {
		return d.NotMounted()
	}
	return nil
}

func (d Directory) wrapError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		who, remedy := "backups leave", "delete some, make room, or choose another with wetdock backup store"
		if d.Remedy != "" {
			who, remedy = "it leaves", d.Remedy
		}
		return fmt.Errorf("the store %s is full (%s %d MiB free); %s", cmp.Or(d.Name, d.Dir), who, minFree>>20, remedy)
	}
	return fmt.Errorf("the store %s fails: %w", cmp.Or(d.Name, d.Dir), err)
}

// Put implements Store.
func (d Directory) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := d.checkMounted(); err != nil {
		return err
	}
	final, partial := d.paths(name)
	defer func() { _ = d.remove(partial) }() // Delete tries again.
	file, err := d.create(partial)
	if err != nil {
		return d.wrapError(err)
	}
	defer file.Close()
	if err := write(&spaceCheckingWriter{Directory: d, file: file, progress: progressOf(ctx)}); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return d.wrapError(err)
	}
	return d.rename(partial, final)
}

// Rename implements Volume.
func (d Directory) Rename(_ context.Context, from, to string) error {
	return d.rename(filepath.Join(d.Dir, from), filepath.Join(d.Dir, to))
}

func (d Directory) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return d.wrapError(err)
	}
	for _, path := range []string{filepath.Dir(to), d.Dir} {
		if dir, err := os.Open(path); err == nil {
			_ = dir.Sync() // Not every file system can.
			dir.Close()
		}
	}
	return nil
}

func (d Directory) create(path string) (*os.File, error) {
	defer d.lock()()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o600)
}

// spaceCheckingWriter fails before it fills the disk.
type spaceCheckingWriter struct {
	Directory
	file       *os.File
	untilCheck int
	progress   progress
}

func (s *spaceCheckingWriter) Write(p []byte) (int, error) {
	s.untilCheck -= len(p)
	if s.untilCheck < 0 {
		if free, err := disk.Free(s.Dir); err == nil && free < minFree+checkInterval {
			return 0, s.wrapError(syscall.ENOSPC)
		}
		// Without this, a large file's final Sync would take long enough to look like a stall.
		if s.progress != nil {
			if err := s.file.Sync(); err != nil {
				return 0, s.wrapError(err)
			}
			s.progress()
		}
		s.untilCheck = checkInterval
	}
	n, err := s.file.Write(p)
	return n, s.wrapError(err)
}

// Get implements Store.
func (d Directory) Get(_ context.Context, name string) (io.ReadCloser, int64, error) {
	if err := d.checkMounted(); err != nil {
		return nil, 0, err
	}
	path, _ := d.paths(name)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%w %s", ErrMissing, cmp.Or(d.Name, d.Dir))
	} else if err != nil {
		return nil, 0, d.wrapError(err)
	}
	file, err := os.Open(path)
	return file, info.Size(), d.wrapError(err)
}

// Delete implements Store.
func (d Directory) Delete(_ context.Context, name string) error {
	if err := d.checkMounted(); err != nil {
		return err
	}
	final, partial := d.paths(name)
	return d.wrapError(errors.Join(d.remove(partial), d.remove(final)))
}

// remove also deletes the directories that it leaves empty.
func (d Directory) remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer d.lock()()
	_ = syscall.Rmdir(filepath.Dir(path))
	if d.Own {
		_ = syscall.Rmdir(d.Dir)
	}
	return nil
}

// List implements Store.
func (d Directory) List(context.Context) ([]string, error) {
	if err := d.checkMounted(); err != nil {
		return nil, err
	}
	return fs.Glob(os.DirFS(d.Dir), "*/*")
}

// Create creates the directory. Its parent must exist.
func (d Directory) Create() error {
	if d.Own {
		return nil
	}
	if err := os.Mkdir(d.Dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return d.wrapError(err)
	}
	return nil
}
