package service

import (
	"context"
	"crypto/tls"

	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/auth/project"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/backup"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/loadbalancer"
	"github.com/wetdock/wetdock/internal/machine"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/service/endpoint"
	"github.com/wetdock/wetdock/internal/service/gc"
	"github.com/wetdock/wetdock/internal/service/metrics"
	"github.com/wetdock/wetdock/internal/volume"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// place is where a service runs: on a single host, or on a host cluster.
type place interface {
	// furnish fills in what depends on the place, and adds the controllers that only it has.
	furnish(context.Context, *parts) error
}

// parts are what the controllers and the endpoint are made of.
type parts struct {
	mgr     manager.Manager
	workers controller.Options
	records *management.Records
	events  *events
	// identity is the service's, as a client of its gateways and pods.
	identity  *tls.Config
	guests    *clusterclient.Pool
	volumes   *volume.Gate
	clusters  *cluster.Reconciler
	machines  *machine.Reconciler
	collector *gc.Collector
	metrics   *metrics.Source
	server    *endpoint.Server

	// The place makes these.
	runner    plane.Runner
	balancers *loadbalancer.Reconciler
	backups   *backup.Keeper

	atEnd []func()
}

// newParts makes all that is the same in every place.
func (s *service) newParts(ctx context.Context, mgr manager.Manager, advertise string) (*parts, error) {
	tokens, err := s.tokens(advertise)
	if err != nil {
		return nil, err
	}
	ca, recs := s.keys.ServiceCA, &management.Records{Client: mgr.GetClient(), Fresh: mgr.GetAPIReader()}
	asClient := ownCertificate(ca, pki.Leaf{Subject: wire.Identity{}.Subject(), Life: s.CertificateLife})
	p := &parts{mgr: mgr, workers: workers(), records: recs, events: &events{ctx: ctx, records: recs}, identity: &tls.Config{
		RootCAs:              pki.Pool(ca.Bundle()),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return asClient() },
	}}
	p.guests = &clusterclient.Pool{FrontDoor: s.Loopback(), OnChange: p.events.guestChanged, Identity: p.identity}
	p.volumes = volume.NewGate(recs, p.guests)
	p.clusters = &cluster.Reconciler{
		Records: recs, Supply: s.supply, Guests: p.guests, Volumes: p.volumes, Clock: s.clock,
		ServiceID: s.ID, ServiceCA: ca, CertificateLife: s.CertificateLife, Network: s.Network, Advertise: advertise, Domain: s.Domain,
	}
	p.machines = &machine.Reconciler{Records: recs, Guests: p.guests, Volumes: p.volumes, Clock: s.clock}
	p.collector = &gc.Collector{Home: s.home, ServiceID: s.ID, Records: recs, Guests: p.guests, Volumes: p.volumes, Started: s.started}
	p.metrics = &metrics.Source{Records: recs, ServiceID: s.ID}
	p.server = &endpoint.Server{
		Info: userapi.ServiceInfo{ID: s.ID, Version: version.String()}, Management: mgr.GetConfig(),
		Records: recs, Clusters: p.clusters, Guests: p.guests, Supply: s.supply, Changes: &p.events.changes, Collector: p.collector,
		Projects: &project.Reconciler{Records: recs}, Logins: &signin.Logins{Records: recs, NewToken: tokens}, OIDC: &signin.OIDC{Records: recs},
		ServiceCA: ca, PeopleCA: s.keys.Management.CA.Bundle(), NewToken: tokens,
		Certificate: ownCertificate(ca, pki.Server(wire.ServiceName, wire.ServiceName).For(s.CertificateLife)), CertificateLife: s.CertificateLife,
	}
	return p, nil
}

// connect hands what the place has made to all that need it.
func (p *parts) connect() {
	p.clusters.Runner, p.server.Runner, p.metrics.Runner = p.runner, p.runner, p.runner
	p.clusters.Backups, p.server.Backups = p.backups, p.backups
	p.backups.ServeCopy = p.clusters.ServeCopy
	p.clusters.CloseBalancers, p.server.Balancers, p.collector.SyncEdge = p.balancers.Close, p.balancers, p.balancers.SyncEdge
	if p.machines.Driver != nil {
		p.volumes.Disk = p.machines.Driver.Disk()
	}
	p.server.Metrics = p.metrics.Handler()
}

func (p *parts) close() {
	p.guests.CloseAll()
	for _, end := range p.atEnd {
		end()
	}
}
