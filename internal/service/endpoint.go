package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/signin"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/cluster/validation"
	"github.com/wetdock/wetdock/internal/machine/pool"
	"github.com/wetdock/wetdock/internal/service/console"
	"github.com/wetdock/wetdock/internal/service/console/certfiles"
	"github.com/wetdock/wetdock/internal/service/console/history"
	"github.com/wetdock/wetdock/internal/service/endpoint"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/service/metrics"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// checker is the endpoint's view of a spec before it is applied.
type checker struct {
	*validation.Validator
	*pool.Reconciler
}

// addEndpoint serves the endpoint and the console on l.
func (s *Service) addEndpoint(c *components, p Platform, l net.Listener) error {
	set, mgr := s.Settings, s.Manager
	oidc := &signin.OIDC{Management: s.Management}
	source := &metrics.Source{Management: s.Management, Runner: p.Runner, ServiceID: set.ID, OwnKeys: p.OwnKeys}
	api := endpoint.New(endpoint.Config{
		Info: userapi.ServiceInfo{ID: set.ID, Version: version.String(), Installation: p.Installation},

		Management: s.Management, ManagementConfig: mgr.GetConfig(), ManagementAPI: p.ManagementAPI, Proxy: p.Proxy,
		NodeRanges: c.nodeRanges, ClusterClients: c.clusterClients, Artifacts: s.Artifacts, Images: p.Images, Changes: &s.events.agents,

		Platform: p.Diagnostics, Host: p.Host, Runner: p.Runner, Checker: checker{c.validator, c.nodePools}, Operations: c.operations,
		Balancers: c.loadBalancers, Backups: c.backups, Collector: c.collector, Metrics: source.Handler(),

		Projects: c.projects, Logins: c.logins, OIDC: oidc, Audit: p.Audit, EndConsoleSessions: s.Sessions.RevokeUser,

		ServiceCA: s.ServiceCA, CertificateLife: set.CertificateLife, UserCA: s.UserCA, NewToken: c.newToken,
		Certificate: s.ServiceCA.Renewing(pki.Server(wire.ServiceName, wire.ServiceName).WithLifetime(set.CertificateLife)),
	})

	asUser, err := client.New(cmp.Or(p.Proxy, console.Impersonate(mgr.GetConfig())), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	recorder := &history.Recorder{Management: s.Management, ClusterClients: c.clusterClients, Routers: p.Host.Balancing}
	pages := &console.Console{
		Address: s.Advertise, Version: version.String(), Management: s.Management, API: asUser, Sessions: s.Sessions, OIDC: oidc,
		Endpoint: api.Handler(), OnAuthenticated: httpapi.MarkAuthenticated, Audit: p.Audit.Add,
		Balancers: c.loadBalancers.Live, Diagnosis: c.findings.LastDiagnosis, History: recorder.Samples,
	}
	forBrowsers := endpoint.Console{Pages: pages.Handler(), Certificate: s.consoleCertificate(), NewLink: pages.NewLink}
	serve := func(ctx context.Context) error {
		slog.Info("serving", "advertise", s.Advertise)
		return api.Serve(ctx, l, forBrowsers)
	}
	endSessions := func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
		return reconcile.Result{}, pages.RevokeExposedSessions(ctx)
	}
	return errors.Join(
		mgr.Add(s.Sessions), mgr.Add(recorder), s.Go(serve),
		s.Controller("sessions", manyWorkers).For(&v1.AddressPool{}, builder.WithPredicates(poolOfferChanged)).Complete(reconcile.Func(endSessions)))
}

// consoleCertificate prefers the operator's own files.
func (s *Service) consoleCertificate() func() (*tls.Certificate, error) {
	host, _, _ := net.SplitHostPort(s.Advertise)
	own := s.ServiceCA.Renewing(pki.Server("wetdock console", host, "localhost", "127.0.0.1"))
	if s.Settings.ConsoleTLS == (certfiles.Files{}) {
		return own
	}
	source := &certfiles.Source{Files: s.Settings.ConsoleTLS, Fallback: own}
	return func() (*tls.Certificate, error) { return source.At(time.Now()) }
}
