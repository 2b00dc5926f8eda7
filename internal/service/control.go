package service

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/audit"
	"github.com/wetdock/wetdock/internal/backup/loaded"
	"github.com/wetdock/wetdock/internal/cluster"
	"github.com/wetdock/wetdock/internal/endpoint"
	"github.com/wetdock/wetdock/internal/gc"
	"github.com/wetdock/wetdock/internal/guest"
	"github.com/wetdock/wetdock/internal/machine"
	"github.com/wetdock/wetdock/internal/machine/local"
	"github.com/wetdock/wetdock/internal/pki"
	"github.com/wetdock/wetdock/internal/project"
	"github.com/wetdock/wetdock/internal/records"
	"github.com/wetdock/wetdock/internal/signin"
	"github.com/wetdock/wetdock/internal/version"
	"github.com/wetdock/wetdock/internal/warnings"
	"github.com/wetdock/wetdock/internal/wire"
)

// control runs the controllers and the endpoint until ctx ends.
func (s *service) control(ctx context.Context, api management, l net.Listener) error {
	mgr, err := manager.New(api.config, manager.Options{
		Scheme: api.scheme, Metrics: metrics.Options{BindAddress: "0"}, GracefulShutdownTimeout: new(10 * time.Second),
	})
	if err != nil {
		return err
	}
	if err := records.Index(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	recs := &records.Records{Client: mgr.GetClient(), Fresh: mgr.GetAPIReader()}
	host := &local.Host{Home: s.home, ServiceID: s.ID, Network: s.Network, FrontDoorPort: s.Listen.Port(), DNSPort: s.DNSPort, Supply: s.supply}
	advertise := s.advertised(mainAddress(s.Network))
	localTokens, errLocal := s.tokens(host.FrontDoor())
	tokens, errTokens := s.tokens(advertise)
	if err := errors.Join(errLocal, errTokens); err != nil {
		return err
	}

	ca := s.keys.ServiceCA
	identity := ownCertificate(ca, pki.Leaf{Subject: wire.Identity{}.Subject(), Life: s.CertificateLife})
	events := &events{ctx: ctx, records: recs}
	guests := &guest.Pool{FrontDoor: s.Loopback(), OnChange: events.guestChanged, Identity: &tls.Config{
		RootCAs:              pki.Pool(ca.Bundle()),
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return identity() },
	}}
	defer guests.CloseAll()
	balancers, err := s.addBalancers(mgr, events, guests, host)
	if err != nil {
		return err
	}
	backups, err := s.addBackups(mgr, recs)
	if err != nil {
		return err
	}
	clusters := &cluster.Reconciler{
		CloseBalancers: balancers.Close, Backups: backups,
		Records: recs, Runner: s.runner, Host: host, Supply: s.supply, Guests: guests,
		ServiceID: s.ID, ServiceCA: ca, CertificateLife: s.CertificateLife, Network: s.Network, Advertise: advertise, Domain: s.Domain,
	}
	collector := &gc.Collector{Home: s.home, ServiceID: s.ID, Records: recs, Guests: guests, SyncEdge: balancers.SyncEdge, Started: s.started}
	// No controller may act on records that seem lost.
	if err := collector.Check(ctx); err != nil {
		return err
	}
	auditLog := audit.Open(s.home.Logs())
	defer auditLog.Close()
	server := &endpoint.Server{
		Info: wire.ServiceInfo{ID: s.ID, Version: version.String()}, Base: endpoint.OnHost(s.home, s.runner, s.ID), Images: loaded.InHome(s.home),
		Records: recs, Clusters: clusters, Runner: s.runner, Host: host, Guests: guests, Supply: s.supply, Changes: &events.changes,
		Balancers: balancers, Projects: &project.Reconciler{Records: recs}, Collector: collector, Metrics: s.metrics(recs), Backups: backups,
		Logins: &signin.Logins{Records: recs, NewToken: tokens}, OIDC: &signin.OIDC{Records: recs}, Audit: auditLog, Management: api.config,
		ServiceCA: ca, PeopleCA: s.keys.Management.CA.Bundle(), NewToken: tokens,
		Certificate: ownCertificate(ca, pki.Server(wire.ServiceName, wire.ServiceName).For(s.CertificateLife)), CertificateLife: s.CertificateLife,
	}
	diagnosis := &warnings.Poster{Guests: guests}
	err = errors.Join(
		builder.ControllerManagedBy(mgr).WithOptions(workers()).For(&v1.Cluster{}).Owns(&corev1.Secret{}).
			Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(events.machineChanged)).
			Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(events.peerChanged), builder.WithPredicates(asPeer)).
			WatchesRawSource(&events.clusters).Complete(clusters),
		builder.ControllerManagedBy(mgr).WithOptions(workers()).For(&v1.Machine{}).
			Watches(&v1.Cluster{}, handler.EnqueueRequestsFromMapFunc(events.clusterChanged)).
			WatchesRawSource(&events.machines).
			Complete(fairly(&machine.Reconciler{Records: recs, Host: host, Guests: guests, NewToken: localTokens})),
		addProjects(mgr, server.Projects),
		mgr.Add(pruneLogins(server.Logins, server.Projects)),
		s.addUpkeep(mgr, clusters, collector),
		mgr.Add(manager.RunnableFunc(s.keepBase)),
		mgr.Add(diagnosis),
		s.addConsole(mgr, server, diagnosis, advertise),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return s.prune(ctx, recs) })),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			slog.Info("serving", "advertise", advertise)
			return server.Serve(ctx, l)
		})))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

// workers are many, since a pass mostly waits for a probe, and retry soon, since each pass is also a proof.
func workers() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 32,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 5*time.Second),
	}
}

// keepBase restarts the front door or the management API if a whole sandbox was killed. It needs neither.
func (s *service) keepBase(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := s.ensureBase(ctx); err != nil && ctx.Err() == nil {
			slog.Error("cannot keep the front door and the management API running", "error", err)
		}
	}, 2*time.Second)
	return nil
}

// prune waits until all that ran an earlier wetdock has had time to follow this one,
// and until no token is left whose user data may name that one's digest.
func (s *service) prune(ctx context.Context, recs *records.Records) error {
	_ = wait.PollUntilContextCancel(ctx, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		if live, err := recs.AnyToken(ctx); err != nil || live {
			return false, nil //nolint:nilerr // The next round asks again.
		}
		err := s.supply.Prune()
		if err != nil {
			slog.Warn("cannot remove old programs yet", "error", err)
		}
		return err == nil, nil
	})
	return nil
}
