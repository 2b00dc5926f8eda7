// Package lifecycle holds what every service process needs: the lock on its home, its logs, and its restart.
package lifecycle

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/go-logr/logr"
	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
)

// LogFile is where a service in the background writes.
func LogFile(h home.Home) string { return filepath.Join(h.Logs(), "service.log") }

// Lock reserves the home for this process until the lock is closed.
func Lock(h home.Home) (io.Closer, error) {
	if err := os.MkdirAll(string(h), 0o755); err != nil {
		return nil, err
	}
	lock, err := pidlock.Acquire(h.Lock())
	if err != nil {
		return nil, errors.Join(CheckNotRunning(h), err)
	}
	return lock, nil
}

// CheckNotRunning fails if a service runs in the home.
func CheckNotRunning(h home.Home) error {
	if pid, held, _ := pidlock.Holder(h.Lock()); held {
		return fmt.Errorf("a service already runs on %s, as process %d; use that one, stop it with wetdock down, or set another WETDOCK_HOME", h, pid)
	}
	return nil
}

// SetUpLogs sends the process's logs to w or, if that is nil, to LogFile.
func SetUpLogs(h home.Home, w io.Writer) {
	if w == nil {
		w = &lumberjack.Logger{Filename: LogFile(h), MaxSize: 10, MaxBackups: 3}
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(w, nil)))
	// The libraries' progress is of no use to an operator.
	libraries := slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelWarn})
	ctrllog.SetLogger(logr.FromSlogHandler(libraries))
	klog.SetSlogLogger(slog.New(libraries))
}
