// Package service wires the management API, the controllers and the HTTPS endpoint together.
package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/wire/jointoken"
)

// service is one run of wetdock serve, wherever that is.
type service struct {
	Record
	home    home.Home
	supply  *artifacts.Supply
	keys    keyring
	started time.Time
	clock   clock.WithTicker
}

// LogFile is where a service in the background writes.
func LogFile(h home.Home) string { return filepath.Join(h.Logs(), "service.log") }

// Serve runs the service until ctx ends. All that it has started runs on without it. A nil log means LogFile.
func Serve(ctx context.Context, o Options, log io.Writer) error {
	if o.Hosted.On() {
		return restartIfAsked(ServeHosted(ctx, o, log, nil))
	}
	return restartIfAsked(serveOnHost(ctx, o, log))
}

func serveOnHost(ctx context.Context, o Options, log io.Writer) error {
	if err := errors.Join(refuseSecond(o.Home), preflight.Settle()); err != nil {
		return err
	}
	record, warnings, err := Decide(ctx, o, Wanted{})
	if err != nil {
		return err
	}
	lock, err := occupy(o.Home)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(record.Save(o.Home), atomicfile.Write(o.Home.PID(), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)); err != nil {
		return err
	}
	defer os.Remove(o.Home.PID())

	setUpLogs(o.Home, log)
	for _, warning := range warnings {
		slog.Warn(warning)
	}
	slog.Info("starting", "version", version.String(), "home", o.Home, "listen", record.Listen)
	s := &single{service: service{Record: record, home: o.Home, started: time.Now(), clock: clock.RealClock{}}, edge: edge.New(o.Home.Host())}
	if s.supply, err = artifacts.Open(o.Home, record.Cache()); err != nil {
		return err
	}
	defer s.supply.Close()
	s.runner = &process.Runner{Home: o.Home, ServiceID: s.ID, Init: s.supply.SelfPath()}
	s.installShutdownHook(ctx)
	if err := s.run(ctx); err != nil && ctx.Err() == nil {
		logStop(err)
		return err
	}
	slog.Info("stopped; the clusters run on until wetdock down")
	return nil
}

// occupy makes the home this process's until the lock is closed.
func occupy(h home.Home) (io.Closer, error) {
	if err := os.MkdirAll(string(h), 0o755); err != nil {
		return nil, err
	}
	lock, err := pidlock.Take(h.Lock())
	if err != nil {
		return nil, errors.Join(refuseSecond(h), err)
	}
	return lock, nil
}

func refuseSecond(h home.Home) error {
	if pid, held, _ := pidlock.Holder(h.Lock()); held {
		return fmt.Errorf("a service already runs on %s, as process %d; use that one, stop it with wetdock down, or set another WETDOCK_HOME", h, pid)
	}
	return nil
}

func setUpLogs(h home.Home, w io.Writer) {
	if w == nil {
		w = &lumberjack.Logger{Filename: LogFile(h), MaxSize: 10, MaxBackups: 3}
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(w, nil)))
	// The libraries' progress is of no use to an operator.
	libraries := slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelWarn})
	ctrllog.SetLogger(logr.FromSlogHandler(libraries))
	klog.SetSlogLogger(slog.New(libraries))
}

// tokens makes tokens that lead to frontDoor.
func (s *service) tokens(frontDoor string) (func(expires time.Time) jointoken.Token, error) {
	ca, err := pki.ParseCert(s.keys.ServiceCA[0].Cert)
	if err != nil {
		return nil, err
	}
	return func(expires time.Time) jointoken.Token {
		return jointoken.New(s.ID, frontDoor, jointoken.PinOf(ca), expires)
	}, nil
}
