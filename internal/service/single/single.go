// Package single runs the service on one host, with its management API, its control planes and its edge there.
package single

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/cluster/watchdog"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/endpoint/operator"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// single is one run of wetdock serve on a host.
type single struct {
	settings.Settings
	home      home.Home
	artifacts *artifacts.Manager
	runner    *process.Runner
	edge      *edge.Edge
	started   time.Time

	// transport connects to the management API.
	transport plane.Transport
	version   atomic.Pointer[userapi.ManagementAPI]

	mu   sync.Mutex // held by ensureBase, which renews the management API's keys
	keys keyring.Keyring
}

// Serve runs the service until ctx is cancelled. Everything that it has started keeps running afterwards.
// If log is nil, it logs to lifecycle.LogFile.
func Serve(ctx context.Context, o settings.Options, log io.Writer) error {
	if err := errors.Join(lifecycle.CheckNotRunning(o.Home), preflight.PrepareProcess()); err != nil {
		return err
	}
	set, warnings, err := Prepare(ctx, o, Wanted{})
	if err != nil {
		return err
	}
	lock, err := lifecycle.Lock(o.Home)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := errors.Join(set.Save(o.Home), atomicfile.Write(o.Home.PID(), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o644)); err != nil {
		return err
	}
	defer os.Remove(o.Home.PID())
	lifecycle.SetUpLogs(o.Home, log)
	for _, warning := range warnings {
		slog.Warn(warning)
	}
	slog.Info("starting", "version", version.String(), "home", o.Home, "listen", set.Listen)

	started := time.Now()
	artifactManager, err := artifacts.Open(o.Home, set.Cache())
	if err != nil {
		return err
	}
	defer artifactManager.Close()
	s := &single{
		Settings: set, home: o.Home, artifacts: artifactManager, started: started, edge: edge.New(o.Home.Host()),
		runner: &process.Runner{Home: o.Home, ServiceID: set.ID, Init: artifactManager.SelfPath()},
	}
	s.installShutdownHook(ctx)
	if err := s.run(ctx); err != nil && ctx.Err() == nil {
		lifecycle.LogStop(err)
		return err
	}
	slog.Info("stopped; the clusters run on until wetdock down")
	return nil
}

func (s *single) run(ctx context.Context) error {
	rebuilding, err := readRebuild(s.home)
	if err != nil {
		return err
	}
	if err := s.keys.Open(s.home, s.ID); err != nil {
		return err
	}
	// The isolation rules come first. Their exceptions follow once the clusters are known.
	if err := s.loadIsolationRules(ctx); err != nil {
		return fmt.Errorf("set up the host's rules: %w", err)
	}
	// The management API answers before the endpoint can. A client that connects in between waits, and is not refused.
	l, err := frontdoor.Listen(s.home.Socket())
	if err != nil {
		return err
	}
	defer l.Close()

	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	background.Go(func() { s.defragmentManagement(ctx) })
	api, err := s.startManagement(ctx)
	if err == nil && rebuilding != nil {
		err = s.finishRebuild(ctx, api, rebuilding)
	}
	if err != nil {
		return err
	}
	watchdog.MarkStarting(ctx, api)
	// This is not set earlier, since the management API needs its binaries however full the disk is.
	s.artifacts.CheckDisk = func(bytes int64) error { return capacity.CheckDisk(s.home, bytes) }

	svc, err := service.New(ctx, service.Config{
		Settings: s.Settings, Home: s.home, Artifacts: s.artifacts, ServiceCA: s.keys.ServiceCA, UserCA: s.keys.Management.CA.Bundle(),
		Advertise: s.Advertised(settings.MainAddress(s.Network)), Started: s.started, Clock: clock.RealClock{}, NewQueue: nil,
	}, api, manager.Options{})
	if err != nil {
		return err
	}
	err = errors.Join(s.addSafeguards(svc), svc.Go(
		s.keepBaseRunning, s.maintainDiskReserve,
		func(ctx context.Context) error { return s.followDefaultVersion(ctx, svc.Management) },
		keyring.WatchRevocation(keyring.RevocationFile{Home: s.home}, svc.UserCA, svc.Sessions)))
	if err != nil {
		return err
	}
	auditLog := audit.Open(s.home.Logs())
	defer auditLog.Close()
	return svc.Run(ctx, s.platform(svc, auditLog), l)
}

func (s *single) platform(svc *service.Service, auditLog audit.Sink) service.Platform {
	host := &local.Host{
		Home: s.home, ServiceID: s.ID, Network: s.Network, FrontDoorPort: s.Listen.Port(), DNSPort: s.DNSPort, Artifacts: s.artifacts,
	}
	return service.Platform{
		Installation: false, Planes: nil, Proxy: nil,
		Runner: s.runner, MaxReplicas: 1, Driver: local.Driver{Host: host}, MachineDirs: host.MachineDirs(),
		Host: host, CheckCapacity: host.CheckCapacity, Edge: s.newEdge(svc.Management),
		BackupSite: backup.OnHost(s.home), Images: loadedimages.InHome(s.home), Audit: auditLog,
		Diagnostics: operator.OnHost(s.home, s.runner, s.ID), ManagementAPI: s.managementVersion,
		ManagementAudit: func(ctx context.Context, w io.Writer) error { return s.runner.Audit(ctx, w, s.ID) },
		OwnKeys: func() (string, plane.Keys, error) {
			var k keyring.Keyring // It is read from the file, since another goroutine changes the one in memory.
			err := atomicfile.ReadJSON(s.home.Keys(), &k)
			return k.ServiceCA.Bundle(), k.Management, err
		},
	}
}
