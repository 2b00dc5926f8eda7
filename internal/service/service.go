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
	"sync"
	"time"

	"github.com/go-logr/logr"
	"gopkg.in/natefinch/lumberjack.v2"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/wetdock/wetdock/internal/atomicfile"
	"github.com/wetdock/wetdock/internal/edge"
	"github.com/wetdock/wetdock/internal/frontdoor"
	"github.com/wetdock/wetdock/internal/home"
	"github.com/wetdock/wetdock/internal/hostcheck"
	"github.com/wetdock/wetdock/internal/pidlock"
	"github.com/wetdock/wetdock/internal/pki"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/supply"
	"github.com/wetdock/wetdock/internal/token"
	"github.com/wetdock/wetdock/internal/version"
)

// service is one run of wetdock serve.
type service struct {
	Record
	home    home.Home
	supply  *supply.Supply
	runner  *process.Runner
	edge    *edge.Edge
	keys    keyring
	way     plane.Transport // to the management API
	started time.Time
}

// LogFile is where a service in the background writes.
func LogFile(h home.Home) string { return filepath.Join(h.Logs(), "service.log") }

// Serve runs the service until ctx ends. All that it has started runs on without it. A nil log means LogFile.
func Serve(ctx context.Context, o Options, log io.Writer) error {
	if err := errors.Join(refuseSecond(o.Home), hostcheck.Settle()); err != nil {
		return err
	}
	record, warnings, err := Decide(ctx, o, Wanted{})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(o.Home), 0o755); err != nil {
		return err
	}
	lock, err := pidlock.Take(o.Home.Lock())
	if err != nil {
		return errors.Join(refuseSecond(o.Home), err)
	}
	defer lock.Close()
	if err := errors.Join(record.Save(o.Home), atomicfile.Write(o.Home.PID(), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)); err != nil {
		return err
	}
	defer os.Remove(o.Home.PID())

	if log == nil {
		log = &lumberjack.Logger{Filename: LogFile(o.Home), MaxSize: 10, MaxBackups: 3}
	}
	setUpLogs(log)
	for _, warning := range warnings {
		slog.Warn(warning)
	}
	slog.Info("starting", "version", version.String(), "home", o.Home, "listen", record.Listen)
	s := &service{Record: record, home: o.Home, started: time.Now(), edge: edge.New(o.Home.Host())}
	if s.supply, err = supply.Open(o.Home, record.Cache()); err != nil {
		return err
	}
	defer s.supply.Close()
	s.runner = &process.Runner{Home: o.Home, ServiceID: s.ID, Init: s.supply.SelfPath()}
	if err := s.run(ctx); err != nil && ctx.Err() == nil {
		slog.Error("stopping", "error", err)
		return err
	}
	slog.Info("stopped; the clusters run on until wetdock down")
	return nil
}

func refuseSecond(h home.Home) error {
	if pid, held, _ := pidlock.Holder(h.Lock()); held {
		return fmt.Errorf("a service already runs on %s, as process %d; use that one, stop it with wetdock down, or set another WETDOCK_HOME", h, pid)
	}
	return nil
}

func setUpLogs(w io.Writer) {
	slog.SetDefault(slog.New(slog.NewTextHandler(w, nil)))
	// The libraries' progress is of no use to an operator.
	libraries := slog.NewTextHandler(w, &slog.HandlerOptions{Level: slog.LevelWarn})
	ctrllog.SetLogger(logr.FromSlogHandler(libraries))
	klog.SetSlogLogger(slog.New(libraries))
}

func (s *service) run(ctx context.Context) error {
	rebuild, err := readRebuild(s.home)
	if err != nil {
		return err
	}
	if err := s.keys.open(s.home, s.ID); err != nil {
		return err
	}
	// The walls come first. Once the clusters are known, so are the openings in them.
	if err := s.raiseWalls(ctx); err != nil {
		return fmt.Errorf("set up the host's rules: %w", err)
	}
	// The management API answers before the endpoint can. A client that comes between is held, and not turned away.
	l, err := frontdoor.Listen(s.home.Socket())
	if err != nil {
		return err
	}
	defer l.Close()
	var tending sync.WaitGroup
	defer tending.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tending.Go(func() { s.tendManagement(ctx) })
	api, err := s.startManagement(ctx)
	if err == nil && rebuild != nil {
		err = s.finishRebuild(ctx, api, rebuild)
	}
	if err != nil {
		return err
	}
	return s.control(ctx, api, l)
}

// tokens makes tokens that lead to frontDoor.
func (s *service) tokens(frontDoor string) (func(expires time.Time) token.Token, error) {
	ca, err := pki.ParseCert(s.keys.ServiceCA[0].Cert)
	if err != nil {
		return nil, err
	}
	return func(expires time.Time) token.Token { return token.New(s.ID, frontDoor, token.PinOf(ca), expires) }, nil
}
