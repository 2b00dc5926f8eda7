package service

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/service/endpoint"
	"github.com/wetdock/wetdock/internal/wire"
)

var serviceNetwork = netip.MustParsePrefix("10.208.0.0/13")

// asService is an administrator's configuration under the service's name, which the admission policies know.
func asService(admin *rest.Config) *rest.Config {
	config := rest.CopyConfig(admin)
	config.Impersonate = rest.ImpersonationConfig{UserName: wire.ServiceUser, Groups: []string{"system:masters"}}
	return config
}

func installManagement(t testing.TB, admin *rest.Config) {
	m := managementAPI{config: asService(admin), scheme: scheme, network: serviceNetwork}
	eventually(t, func() error { return m.install(t.Context(), false) })
}

// runService runs the real controllers and the real endpoint among the fakes, until ctx ends.
func (e *environment) runService(ctx context.Context, l net.Listener) error {
	api := asService(e.management.Config)
	api.WrapTransport = e.requests.Wrap
	mgr, err := newManager(api, manager.Options{Scheme: scheme, Controller: config.Controller{SkipNameValidation: new(true)}})
	if err != nil {
		return err
	}
	s := &service{
		Record: Record{ID: e.serviceID, Listen: e.frontDoor, Network: serviceNetwork, CertificateLife: certificateLife},
		home:   e.home, supply: sharedSupply, keys: e.keys, started: e.clock.Now(), clock: e.clock,
	}
	return s.control(ctx, mgr, fakePlace{s, e}, e.frontDoor.String(), l)
}

type fakePlace struct {
	*service
	env *environment
}

func (f fakePlace) furnish(_ context.Context, p *parts) (err error) {
	e := f.env
	p.workers.NewQueue = func(_ string, limiter workqueue.TypedRateLimiter[reconcile.Request]) queue {
		return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Clock: e.clock})
	}
	p.runner, p.machines.Driver, p.machines.NewToken, p.clusters.Host = e.runner, e.driver, p.server.NewToken, e.host
	p.collector.Planes = e.runner
	identity := func(context.Context) ([]byte, []byte, error) { return []byte("{}"), []byte("{}"), nil }
	p.backups = &backup.Keeper{Records: p.records, Runner: e.runner, Site: backup.Outside(e.home, identity), ServiceID: f.ID, Started: f.started, Clock: e.clock}
	auditLog := audit.Open(e.home.Logs())
	p.atEnd = append(p.atEnd, func() { auditLog.Close() })
	p.server.Host, p.server.Base, p.server.Images, p.server.Audit = e.host, endpoint.OnHost(e.home, e.runner, f.ID), loadedimages.InHome(e.home), auditLog
	p.balancers, err = f.addBalancers(p, loadbalancer.Config{Routers: e.host, Survey: e.host.Survey, SyncEdge: func(ctx context.Context) error {
		e.edge.Lock()
		defer e.edge.Unlock()
		plan, err := loadbalancer.ReadPlan(ctx, p.records)
		if err != nil {
			return err
		}
		open, _ := plan.Edge(serviceNetwork)
		return e.host.SetEdge(open)
	}})
	return err
}
