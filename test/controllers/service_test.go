package controllers

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/backup/loadedimages"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/bootstrap"
	"github.com/wetdock/wetdock/internal/service/endpoint/operator"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/wire"
)

var serviceNetwork = netip.MustParsePrefix("10.208.0.0/13")

// asService is an administrator's configuration under the service's name, which the admission policies know.
func asService(admin *rest.Config) *rest.Config {
	api := rest.CopyConfig(admin)
	api.Impersonate = rest.ImpersonationConfig{UserName: wire.ServiceUser, Groups: []string{"system:masters"}}
	return api
}

func installManagement(t testing.TB, admin *rest.Config) {
	eventually(t, func() error { return bootstrap.Install(t.Context(), asService(admin), serviceNetwork, false) })
}

// runService runs the real controllers and the real endpoint on a fake platform, until ctx ends.
func (e *environment) runService(ctx context.Context, l net.Listener) error {
	api := asService(e.managementAPI.Config)
	api.WrapTransport = e.requests.Wrap
	svc, err := service.New(ctx, service.Config{
		Settings: settings.Settings{ID: e.serviceID, Listen: e.frontDoor, Network: serviceNetwork, CertificateLife: certificateLife},
		Home:     e.home, Artifacts: supply, ServiceCA: e.keys.ServiceCA, UserCA: e.keys.Management.CA.Bundle(),
		Advertise: e.frontDoor.String(), Started: e.clock.Now(), Clock: e.clock, NewQueue: e.clock.NewQueue,
	}, api, manager.Options{Controller: config.Controller{SkipNameValidation: new(true)}})
	if err != nil {
		return err
	}
	auditLog := audit.Open(e.home.Logs())
	defer auditLog.Close()
	identity := func(context.Context) ([]byte, []byte, error) { return []byte("{}"), []byte("{}"), nil }
	return svc.Run(ctx, service.Platform{
		Runner: e.runner, MaxReplicas: 1, Planes: e.runner, Driver: e.driver, MachineDirs: e.driver.Disk(),
		Host: e.host, Edge: e.edge(svc),
		BackupSite: backup.OutsideCluster(e.home, identity), Images: loadedimages.InHome(e.home), Audit: auditLog, ManagementAudit: auditLog.Copy,
		Diagnostics: operator.OnHost(e.home, e.runner, e.serviceID),
		OwnKeys:     func() (string, plane.Keys, error) { return e.keys.ServiceCA.Bundle(), e.keys.Management, nil },
	}, l)
}

func (e *environment) edge(svc *service.Service) service.Edge {
	var mu sync.Mutex // held from reading the load balancers until the edge follows them
	return service.Edge{Survey: e.host.Survey, Sync: func(ctx context.Context) error {
		mu.Lock()
		defer mu.Unlock()
		plan, err := loadbalancer.ReadPlan(ctx, svc.Management)
		if err != nil {
			return err
		}
		open, _ := plan.Edge(serviceNetwork)
		return e.host.SetEdge(open)
	}}
}
