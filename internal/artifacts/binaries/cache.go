// Package binaries supplies the binaries that wetdock runs. It fetches Kubernetes, builds the bundled binaries, and
// keeps both in a cache that processes can share.
package binaries

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/gofrs/flock"
)

const (
	systemDir = "/var/cache/wetdock"
	lockPoll  = 50 * time.Millisecond
)

// Cache is a directory of binaries. A binary appears in it atomically and never changes afterwards, so reading needs no lock.
type Cache struct {
	Dir    string
	Source string // the operator's directory or mirror URL; optional
	Behind string // another cache, which is only read; optional

	releaseSite string // replaces upstreamSite in tests
}

// DefaultDir is WETDOCK_CACHE, else /var/cache/wetdock for root, else the user's cache directory.
func DefaultDir() string {
	if dir := os.Getenv("WETDOCK_CACHE"); dir != "" {
		if abs, err := filepath.Abs(dir); err == nil {
			return abs
		}
		return dir
	}
	if os.Geteuid() == 0 {
		return systemDir
	}
	return UserDir()
}

// UserDir is the calling user's own cache.
func UserDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return systemDir
	}
	return filepath.Join(dir, "wetdock")
}

// readable lists the directories to look in. A user's own cache is backed by root's,
// so that what "sudo wetdock up" fetched is not fetched again.
func (c Cache) readable() []string {
	if c.Behind != "" {
		return []string{c.Dir, c.Behind}
	}
	if runtime.GOOS == "linux" && c.Dir == UserDir() {
		return []string{c.Dir, systemDir}
	}
	return []string{c.Dir}
}

// find returns the paths of those names that the cache has in its directory rel, and the names that it lacks.
func (c Cache) find(rel string, names []string) (paths map[string]string, missing []string) {
	paths = make(map[string]string, len(names))
next:
	for _, name := range names {
		for _, root := range c.readable() {
			if path := filepath.Join(root, rel, name); isBinary(path) {
				paths[name] = path
				continue next
			}
		}
		missing = append(missing, name)
	}
	return paths, missing
}

// A producer puts at least the missing binaries into out. It may use scratch freely.
type producer func(missing []string, out, scratch string) error

// fill returns the paths of the named binaries in the directory rel, and calls produce for those that are missing. One
// process at a time fills a directory, and the others wait.
func (c Cache) fill(ctx context.Context, rel string, names []string, p Progress, produce producer) (map[string]string, error) {
	if paths, missing := c.find(rel, names); len(missing) == 0 {
		return paths, nil
	}
	// The path must be absolute, since producers run tools in other directories.
	dir, err := filepath.Abs(filepath.Join(c.Dir, rel))
	if err != nil {
		return nil, err
	}
	hidden := filepath.Join(filepath.Dir(dir), "."+filepath.Base(dir))
	lock, err := acquire(ctx, hidden+".lock", func() { p.printf("waiting for another process that is filling %s", dir) })
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	paths, missing := c.find(rel, names)
	if len(missing) == 0 {
		return paths, nil
	}

	scratch := hidden + ".partial"
	out := filepath.Join(scratch, "out")
	// Under the lock, whatever is in scratch was left by a process that was killed.
	if err := errors.Join(os.RemoveAll(scratch), os.MkdirAll(out, 0o700)); err != nil {
		return nil, cacheWriteError(err)
	}
	defer os.RemoveAll(scratch)
	if err := produce(missing, out, scratch); err != nil {
		return nil, err
	}
	if err := publish(out, dir); err != nil {
		return nil, cacheWriteError(err)
	}
	if paths, missing = c.find(rel, names); len(missing) > 0 {
		return nil, fmt.Errorf("%s is empty or missing in %s", missing[0], dir)
	}
	return paths, nil
}

// acquire takes the lock at path, and calls waiting first if another process holds it.
func acquire(ctx context.Context, path string, waiting func()) (*flock.Flock, error) {
	if err := mkdirPublic(filepath.Dir(path)); err != nil {
		return nil, cacheWriteError(err)
	}
	lock := flock.New(path, flock.SetPermissions(0o644))
	held, err := lock.TryLock()
	if err != nil {
		return nil, cacheWriteError(err)
	}
	if !held {
		waiting()
		if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
			return nil, fmt.Errorf("wait for %s: %w", path, err)
		}
	}
	return lock, nil
}

// publish moves the binaries in from into dir.
func publish(from, dir string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if err := finalize(filepath.Join(from, e.Name())); err != nil {
			return err
		}
	}
	if err := mkdirPublic(dir); err != nil {
		return err
	}
	for _, e := range entries {
		if to := filepath.Join(dir, e.Name()); !isBinary(to) {
			if err := os.Rename(filepath.Join(from, e.Name()), to); err != nil {
				return err
			}
		}
	}
	return nil
}

func cacheWriteError(err error) error {
	return fmt.Errorf("write to the cache: %w; set WETDOCK_CACHE to a directory that you can write to and that has free space", err)
}
