package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/cluster/watchdog"
	"github.com/wetdock/wetdock/internal/machine/driver/local"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/service/endpoint"
)

// single is a service on one host, which runs its management API, its control planes and its edge there.
type single struct {
	service
	runner *process.Runner
	edge   *edge.Edge
	way    plane.Transport // to the management API
	base   base
}

func (s *single) run(ctx context.Context) error {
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
	watchdog.MarkStarting(ctx, api.config)
	mgr, err := newManager(api.config, manager.Options{Scheme: api.scheme})
	if err != nil {
		return err
	}
	return s.control(ctx, mgr, s, s.advertised(mainAddress(s.Network)), l)
}

func (s *single) furnish(_ context.Context, p *parts) (err error) {
	// Not before the management API runs, which needs its programs however full the disk is.
	s.supply.CheckDisk = func(bytes int64) error { return capacity.CheckDisk(s.home, bytes) }
	host := &local.Host{Home: s.home, ServiceID: s.ID, Network: s.Network, FrontDoorPort: s.Listen.Port(), DNSPort: s.DNSPort, Supply: s.supply}
	if p.machines.NewToken, err = s.tokens(host.FrontDoor()); err != nil {
		return err
	}
	if p.balancers, err = s.addBalancers(p, s.balancing(p, host)); err != nil {
		return err
	}
	auditLog := audit.Open(s.home.Logs())
	p.atEnd = append(p.atEnd, func() { auditLog.Close() })
	p.runner, p.backups, p.machines.Driver, p.clusters.Host = s.runner, s.keeper(p.records), host, host
	p.clusters.CheckCapacity = host.CheckCapacity
	p.server.Host, p.server.Base, p.server.Images, p.server.Audit = host, endpoint.OnHost(s.home, s.runner, s.ID), loadedimages.InHome(s.home), auditLog
	p.metrics.OwnKeys = func() (string, plane.Keys, error) {
		var k keyring // From the file, since those in memory are another goroutine's.
		err := atomicfile.ReadJSON(s.home.Keys(), &k)
		return k.ServiceCA.Bundle(), k.Management, err
	}
	return errors.Join(s.addManagementUpkeep(p), s.addSafeguards(p.mgr), p.mgr.Add(manager.RunnableFunc(s.keepBase)), p.mgr.Add(manager.RunnableFunc(s.keepReserve)))
}

// keepBase restarts the front door or the management API if a whole sandbox was killed. It needs neither.
func (s *single) keepBase(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := s.ensureBase(ctx); err != nil && ctx.Err() == nil {
			slog.Error("cannot keep the front door and the management API running", "error", err)
		}
	}, 2*time.Second)
	return nil
}
