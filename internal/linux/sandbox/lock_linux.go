package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// lock is held on the sandbox's directory itself, so that no lock file stands in the way of its removal.
type lock struct{ dir *os.File }

// lock fails with fs.ErrNotExist if the directory does not exist, or was removed during the wait.
func (s Sandbox) lock(ctx context.Context) (lock, error) {
	for {
		dir, err := os.Open(s.Dir)
		if err != nil {
			return lock{}, err
		}
		l := lock{dir}
		current, err := l.acquire(ctx)
		if current {
			return l, nil
		}
		l.release()
		if err != nil {
			return lock{}, err
		}
	}
}

func (s Sandbox) createAndLock(ctx context.Context) (lock, error) {
	for {
		if err := os.MkdirAll(s.Dir, 0o755); err != nil {
			return lock{}, err
		}
		if l, err := s.lock(ctx); !errors.Is(err, fs.ErrNotExist) {
			return l, err
		}
	}
}

// acquire reports whether the directory that it locked is still the one at its path.
func (l lock) acquire(ctx context.Context) (bool, error) {
	var flockErr error
	err := await(ctx, math.MaxInt64, func() bool {
		flockErr = unix.Flock(int(l.dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		return !errors.Is(flockErr, unix.EWOULDBLOCK)
	})
	if err == nil {
		err = flockErr
	}
	if err != nil {
		return false, fmt.Errorf("lock %s: %w", l.dir.Name(), err)
	}
	held, err := l.dir.Stat()
	if err != nil {
		return false, err
	}
	now, err := os.Stat(l.dir.Name())
	return err == nil && os.SameFile(held, now), err
}

func (l lock) release() { l.dir.Close() }
