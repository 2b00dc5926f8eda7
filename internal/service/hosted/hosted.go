// Package hosted runs a replica of an installation: a service whose objects and control planes are in a host cluster.
package hosted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/cluster/watchdog"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/installation/hostcluster"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/hosted/leader"
	"github.com/wetdock/wetdock/internal/service/hosted/relay"
	"github.com/wetdock/wetdock/internal/service/install"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/lifecycle"
	"github.com/wetdock/wetdock/internal/service/settings"
)

// hosted is a replica of a service on a host cluster.
type hosted struct {
	settings.Settings
	home           home.Home
	artifacts      *artifacts.Manager
	options        settings.Options
	config         *rest.Config  // for the host cluster
	direct         client.Client // bypasses the cache
	dial           installation.Dial
	runnerOverride plane.Runner // nil except in a benchmark

	// These are set once the replica is the leader.
	advertise string
	identity  atomic.Pointer[identity]
}

// Serve runs a replica of an installation. A runnerOverride replaces the Pod runner, so that the controllers can be benchmarked alone.
func Serve(ctx context.Context, o settings.Options, log io.Writer, runnerOverride plane.Runner) error {
	s, err := newHosted(o)
	if err != nil {
		return err
	}
	s.runnerOverride = runnerOverride
	lock, err := lifecycle.Lock(o.Home)
	if err != nil {
		return err
	}
	defer lock.Close()
	lifecycle.SetUpLogs(o.Home, log)
	slog.Info("starting", "version", version.String(), "hostCluster", s.config.Host)
	cache := binaries.Cache{Dir: binaries.DefaultDir(), Source: s.Source}
	if o.Hosted.InCluster {
		cache.Dir = filepath.Join(o.Home.Host(), "cache")
		cache.Behind = installation.Cache
	}
	s.artifacts, err = artifacts.Open(o.Home, cache)
	if err != nil {
		return err
	}
	defer s.artifacts.Close()
	if err := s.run(ctx); err != nil && ctx.Err() == nil {
		lifecycle.LogStop(err)
		return err
	}
	slog.Info("stopped; the clusters run on")
	return nil
}

// newHosted checks the flags and the home. It changes nothing.
func newHosted(o settings.Options) (s *hosted, err error) {
	if _, err := os.Stat(o.Home.StateFile()); err == nil {
		return nil, fmt.Errorf("%s is the home of a service on this host; set another WETDOCK_HOME for one whose control planes are pods", o.Home)
	}
	s = &hosted{home: o.Home, options: o, dial: installation.Direct}
	s.Settings, err = (settings.Settings{}).With(o)
	if err != nil {
		return nil, err
	}
	s.config, err = hostcluster.Config(o.Hosted)
	if err != nil {
		return nil, err
	}
	if !o.Hosted.InCluster {
		s.dial = installation.Forward(s.config)
	}
	s.direct, err = client.New(s.config, client.Options{Scheme: management.Scheme()})
	return s, err
}

func (s *hosted) run(ctx context.Context) error {
	if !s.options.Hosted.InCluster {
		if err := s.installFromOutside(ctx); err != nil {
			return err
		}
	}
	g, ctx := errgroup.WithContext(ctx)
	if s.options.Hosted.InCluster {
		// A replica that waits for the Lease is ready too, or a rollout would never finish.
		g.Go(func() error { return installation.ServeHealth(ctx, func() error { return nil }) })
		g.Go(func() error {
			s.warmDigests(ctx)
			return nil
		})
	}
	g.Go(func() error {
		host, _ := os.Hostname()
		return leader.Run(ctx, s.config, cmp.Or(os.Getenv("POD_NAME"), host), s.lead)
	})
	return g.Wait()
}

// lead runs all of the service. It reads the identity only now, since the last holder of the Lease may have changed it.
func (s *hosted) lead(ctx context.Context) error {
	slog.Info("leading")
	watchdog.MarkStarting(ctx, s.config)
	if !s.options.Hosted.InCluster {
		defer watchdog.MarkStopped(context.WithoutCancel(ctx), s.config) // No front door outlives this process.
	}
	id, err := openIdentity(ctx, s.direct, s.options)
	if err != nil {
		return err
	}
	s.Settings = id.Settings
	started := time.Now()
	s.advertise, err = s.awaitAddress(ctx)
	if err != nil {
		return err
	}
	revoked, err := keyring.RevocationAnnotation{Client: s.direct}.Certificate(ctx)
	if err != nil {
		return err
	}
	if _, err := id.keys.Revoke(revoked, id.ID, time.Now()); err != nil {
		return err
	}
	s.identity.Store(&id)
	if err := s.renewIdentity(ctx); err != nil {
		return err
	}
	keys := s.identity.Load().keys
	door := net.JoinHostPort("127.0.0.1", strconv.Itoa(installation.DoorPort))
	listen := door
	if s.options.Hosted.InCluster {
		listen = ":" + strconv.Itoa(installation.DoorPort)
	}
	l, api, err := frontdoor.ListenService(listen, s.ID)
	if err != nil {
		return err
	}
	defer l.Close()
	defer api.Close()
	svc, err := service.New(ctx, service.Config{
		Settings: s.Settings, Home: s.home, Artifacts: s.artifacts, ServiceCA: keys.ServiceCA, UserCA: keys.Management.CA.Bundle(),
		Advertise: s.advertise, Started: started, Clock: clock.RealClock{}, NewQueue: nil,
	}, s.config, manager.Options{Cache: cacheOptions(), NewClient: s.newCachedClient})
	if err != nil {
		return err
	}
	platform, err := s.newPlatform(ctx, svc, api)
	if err != nil {
		return err
	}
	g, ctx := errgroup.WithContext(ctx)
	// The service has a front door of its own, so that the loss of another does not cut it off from the clusters.
	g.Go(func() error {
		return relay.Run(ctx, relay.Config{Listen: s.ownListeners(), Dial: s.dial, Service: door}, s.config)
	})
	g.Go(func() error { return svc.Run(ctx, platform, l) })
	return g.Wait()
}

// awaitAddress returns the external address of the front doors, once they have one.
func (s *hosted) awaitAddress(ctx context.Context) (string, error) {
	if s.Advertise != "" || !s.options.Hosted.InCluster {
		return s.Advertised(settings.MainAddress(s.Network)), nil
	}
	for lastError := ""; ; {
		address, err := hostcluster.FrontDoor(ctx, s.direct)
		if err == nil {
			return address, nil
		}
		if err.Error() != lastError {
			lastError = err.Error()
			slog.Warn("waiting for the front doors' address", "cause", err)
		}
		if !pause.For(ctx, 500*time.Millisecond) {
			return "", errors.Join(ctx.Err(), err)
		}
	}
}

// ownListeners returns the addresses on which this replica's own front door listens.
func (s *hosted) ownListeners() []string {
	if s.Listen.Addr().IsUnspecified() || s.Listen.String() == s.Loopback() {
		return []string{s.Listen.String()}
	}
	return []string{s.Listen.String(), s.Loopback()}
}

// warmDigests computes the digests of the image's binaries, so that a replica starts quickly once it is the leader.
func (s *hosted) warmDigests(ctx context.Context) {
	for _, version := range (binaries.Cache{Dir: installation.Cache}).Offered(ctx, nil) {
		_, errPlane := s.artifacts.Plane(ctx, version, nil)
		_, errNode := s.artifacts.Node(ctx, version, runtime.GOARCH, nil)
		if err := errors.Join(errPlane, errNode); err != nil && ctx.Err() == nil {
			slog.Warn("cannot read the image's binaries", "version", version, "error", err)
		}
	}
}

// installFromOutside applies an installation's manifests to the host cluster, except for the pods that this process replaces.
func (s *hosted) installFromOutside(ctx context.Context) error {
	var who authenticationv1.SelfSubjectReview
	if err := s.direct.Create(ctx, &who); err != nil {
		return fmt.Errorf("reach the host cluster at %s: %w", s.config.Host, err)
	}
	objects, err := install.Outside(s.options.Hosted, who.Status.UserInfo.Username)
	if err != nil {
		return err
	}
	return install.Apply(ctx, s.direct, objects)
}
