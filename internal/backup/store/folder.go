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
	// margin is left free, since the disk may be the one that every etcd needs.
	margin = 128 << 20
	// stretch is how much is written between looks at the disk.
	stretch = 8 << 20
)

// locks holds a mutex for each store's directory, so that a dead mount holds up no other store.
var locks sync.Map

// Folder is a store on a disk of this host.
type Folder struct {
	Dir string
	// Own is wetdock's own folder, which exists only while it holds something. Any other may be a mount that has gone.
	Own bool
	// Marker, unless it is empty, is what the folder's marker file must hold.
	Marker string
	// Name and Remedy replace the path, and the advice for backups, in errors.
	Name, Remedy string
}

// lock keeps an empty folder from being removed just as a file is put there.
func (f Folder) lock() (unlock func()) {
	found, _ := locks.LoadOrStore(f.Dir, new(sync.Mutex))
	mu := found.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

func (f Folder) paths(name string) (whole, partial string) {
	whole = filepath.Join(f.Dir, name)
	return whole, whole + ".partial"
}

func (f Folder) present() error {
	if _, err := os.Stat(f.Dir); err != nil && !f.Own {
		return fmt.Errorf("the store %s is unreachable: %w; mount it, or choose another with wetdock backup store", f.Dir, errors.Unwrap(err))
	}
	if f.Marker != "" && f.readMarker() != f.Marker {
		return f.NotMounted()
	}
	return nil
}

func (f Folder) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		who, remedy := "backups leave", "delete some, make room, or choose another with wetdock backup store"
		if f.Remedy != "" {
			who, remedy = "it leaves", f.Remedy
		}
		return fmt.Errorf("the store %s is full (%s %d MiB free); %s", cmp.Or(f.Name, f.Dir), who, margin>>20, remedy)
	}
	return fmt.Errorf("the store %s fails: %w", cmp.Or(f.Name, f.Dir), err)
}

// Put implements Store.
func (f Folder) Put(ctx context.Context, name string, write func(io.Writer) error) error {
	if err := f.present(); err != nil {
		return err
	}
	whole, partial := f.paths(name)
	defer func() { _ = f.remove(partial) }() // Delete tries again.
	file, err := f.create(partial)
	if err != nil {
		return f.explain(err)
	}
	defer file.Close()
	if err := write(&sparing{Folder: f, file: file, progress: progressOf(ctx)}); err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return f.explain(err)
	}
	return f.rename(partial, whole)
}

// Rename implements Volume.
func (f Folder) Rename(_ context.Context, from, to string) error {
	return f.rename(filepath.Join(f.Dir, from), filepath.Join(f.Dir, to))
}

func (f Folder) rename(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return f.explain(err)
	}
	for _, path := range []string{filepath.Dir(to), f.Dir} {
		if dir, err := os.Open(path); err == nil {
			_ = dir.Sync() // Not every file system can.
			dir.Close()
		}
	}
	return nil
}

func (f Folder) create(path string) (*os.File, error) {
	defer f.lock()()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|syscall.O_NOFOLLOW, 0o600)
}

// sparing stops short of filling the disk.
type sparing struct {
	Folder
	file     *os.File
	allowed  int
	progress progress
}

func (s *sparing) Write(p []byte) (int, error) {
	if s.allowed -= len(p); s.allowed < 0 {
		if free, err := disk.Free(s.Dir); err == nil && free < margin+stretch {
			return 0, s.explain(syscall.ENOSPC)
		}
		// Otherwise the last Sync of a large file would take so long that it passed for a stall.
		if s.progress != nil {
			if err := s.file.Sync(); err != nil {
				return 0, s.explain(err)
			}
			s.progress()
		}
		s.allowed = stretch
	}
	n, err := s.file.Write(p)
	return n, s.explain(err)
}

// Get implements Store.
func (f Folder) Get(_ context.Context, name string) (io.ReadCloser, int64, error) {
	if err := f.present(); err != nil {
		return nil, 0, err
	}
	path, _ := f.paths(name)
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil, 0, fmt.Errorf("%w %s", ErrMissing, cmp.Or(f.Name, f.Dir))
	} else if err != nil {
		return nil, 0, f.explain(err)
	}
	file, err := os.Open(path)
	return file, info.Size(), f.explain(err)
}

// Delete implements Store.
func (f Folder) Delete(_ context.Context, name string) error {
	if err := f.present(); err != nil {
		return err
	}
	whole, partial := f.paths(name)
	return f.explain(errors.Join(f.remove(partial), f.remove(whole)))
}

// remove takes the folders that it empties too.
func (f Folder) remove(path string) error {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	defer f.lock()()
	if _ = syscall.Rmdir(filepath.Dir(path)); f.Own {
		_ = syscall.Rmdir(f.Dir)
	}
	return nil
}

// List implements Store.
func (f Folder) List(context.Context) ([]string, error) {
	if err := f.present(); err != nil {
		return nil, err
	}
	return fs.Glob(os.DirFS(f.Dir), "*/*")
}

// Make makes the folder, in one that exists.
func (f Folder) Make() error {
	if f.Own {
		return nil
	}
	if err := os.Mkdir(f.Dir, 0o700); !errors.Is(err, fs.ErrExist) {
		return f.explain(err)
	}
	return nil
}
