package launch

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wetdock/wetdock/internal/base/home"
)

// lockHome creates the home and locks it. It waits for any other up or down that holds the lock.
func lockHome(h home.Home) (unlock func(), err error) {
	return awaitHomeLock(context.Background(), h, func(string) {})
}

// awaitHomeLock is like lockHome, but reports that it is waiting and can be interrupted.
func awaitHomeLock(ctx context.Context, h home.Home, progress func(string)) (unlock func(), err error) {
	announce := sync.OnceFunc(func() { progress("Waiting for another wetdock up or down to finish") })
	err = wait.PollUntilContextCancel(ctx, 20*time.Millisecond, true, func(context.Context) (done bool, err error) {
		unlock, err = tryLockHome(h)
		if errors.Is(err, unix.EWOULDBLOCK) {
			announce()
			return false, nil
		}
		return true, err
	})
	return unlock, err
}

// tryLockHome reopens the directory on each attempt, because the lock's holder may be a purge that deletes it.
func tryLockHome(h home.Home) (unlock func(), err error) {
	if err := os.MkdirAll(string(h), 0o755); err != nil {
		return nil, err
	}
	dir, err := os.Open(string(h))
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		dir.Close()
		return nil, err
	}
	return func() { dir.Close() }, nil
}
