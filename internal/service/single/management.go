package single

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/bootstrap"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/wire/rpc"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// ensureBase starts the front door and the management API if needed, and returns the status of their programs.
func (s *single) ensureBase(ctx context.Context) ([]supervise.Status, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	version := s.managementVersion()
	planeBinaries, err := s.artifacts.Plane(ctx, cmp.Or(version.UpgradingTo, version.Version), func(line string) { slog.Info(line) })
	if err != nil {
		return nil, err
	}
	spec := s.ManagementSpec()
	spec.Binaries = planeBinaries
	spec.ServiceCA = s.keys.ServiceCA.Bundle()
	if err := s.keys.Renew(s.home, spec); err != nil {
		return nil, err
	}
	if err := s.transport.Use(s.keys.Management.Access(plane.LeafService, s.ID, s.Loopback(), "")); err != nil {
		return nil, err
	}
	description, err := plane.Describe(spec, s.keys.Management)
	if err != nil {
		return nil, err
	}
	description.Initialized = gc.ManagementHasServed(s.home)
	report, err := s.runner.Ensure(ctx, description)
	if err != nil {
		return nil, err
	}
	door, err := s.ensureFrontDoor(ctx)
	if err != nil {
		return nil, err
	}
	if report.Obstacle.Reason == v1.ReasonDataLost {
		return nil, fmt.Errorf(
			"%w in %s, and the management API never starts empty; mount it or put it back, or run wetdock down and wetdock backup rebuild",
			gc.ErrLost, s.home.PlaneData(s.ID))
	}
	kubeconfig, err := s.keys.OperatorConfig(s.ID, s.Loopback(), "wetdock")
	if err != nil {
		return nil, err
	}
	return append(door, report.Programs...), keyring.WriteClientConfigs(s.home, kubeconfig)
}

// startManagement starts the management API, and returns its client configuration once it serves wetdock's kinds.
func (s *single) startManagement(ctx context.Context) (*rest.Config, error) {
	s.version.Store(&userapi.ManagementAPI{Version: s.Version, UpgradingTo: s.UpgradingTo})
	if err := s.rotateIfAsked(ctx); err != nil {
		return nil, err
	}
	api, err := s.awaitManagement(ctx)
	if err == nil || ctx.Err() != nil || s.UpgradingTo == "" {
		return api, err
	}
	// An upgrade was interrupted, and its version cannot start.
	if err := errors.Join(s.runner.Stop(ctx, s.ID), s.abandonUpgrade(s.UpgradingTo, err)); err != nil {
		return api, err
	}
	return s.awaitManagement(ctx)
}

// probeManagement fails unless the management API is ready. The gateway holds connections while
// the API server starts, and the short timeout lets a failure be seen soon.
func (s *single) probeManagement(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	req, err := rpc.NewRequest(ctx, s.transport.Access().Server, "GET /readyz", nil)
	if err != nil {
		return err
	}
	return rpc.Call(&http.Client{Transport: &s.transport}, req, nil)
}

func (s *single) awaitManagement(ctx context.Context) (*rest.Config, error) {
	before, err := sandbox.Sandbox{Dir: filepath.Join(s.home.Planes(), s.ID)}.State()
	if err != nil {
		return nil, err
	}
	found, err := s.ensureBase(ctx)
	if err != nil {
		return nil, err
	}
	earlier := map[string]int{} // Failures from before this start do not show that a program cannot run now.
	for _, status := range found {
		earlier[status.Name] = status.Failures
	}
	api := s.transport.REST()
	var last error
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, 30*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = s.probeManagement(ctx)
		if last == nil {
			last = bootstrap.Install(ctx, api, s.Network, !before.Running)
		}
		if last == nil {
			return true, nil
		}
		if apierrors.IsInvalid(last) {
			return false, last
		}
		statuses, err := s.ensureBase(ctx)
		for _, status := range statuses {
			if status.Failures > max(3, earlier[status.Name]+1) {
				return false, fmt.Errorf("cannot start: %s", supervise.DescribeFailure(statuses))
			}
		}
		return false, err
	})
	if wait.Interrupted(err) {
		err = fmt.Errorf("the management API did not come up: %w", last)
	}
	return api, err
}

// rotateIfAsked stops the management API before it saves the new CA, so that no crash leaves one running that trusts the old.
func (s *single) rotateIfAsked(ctx context.Context) error {
	certificate, err := keyring.RevocationFile{Home: s.home}.Certificate(ctx)
	if err != nil {
		return err
	}
	if changed, err := s.keys.Revoke(certificate, s.ID, time.Now()); err != nil || !changed {
		return err
	}
	if err := s.runner.Stop(ctx, s.ID); err != nil {
		return err
	}
	return atomicfile.WriteJSON(s.home.Keys(), s.keys)
}
