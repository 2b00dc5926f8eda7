package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/auth/session"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/cluster/findings"
	"github.com/wetdock/wetdock/internal/service/console"
	"github.com/wetdock/wetdock/internal/service/console/certfiles"
	"github.com/wetdock/wetdock/internal/service/console/history"
	"github.com/wetdock/wetdock/internal/service/endpoint"
)

// addConsole gives the endpoint its pages for browsers.
func (s *service) addConsole(mgr manager.Manager, server *endpoint.Server, diagnosis *findings.Poster, advertise string) error {
	api, err := client.New(cmp.Or(server.Proxy, console.Impersonate(mgr.GetConfig())), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper()})
	if err != nil {
		return err
	}
	sessions := &session.Store{Client: server.Records, Fresh: server.Records.Fresh}
	recorder := &history.Recorder{Records: server.Records, Guests: server.Guests, Routers: server.Host.Balancing}
	pages := &console.Console{
		Address: advertise, Version: server.Info.Version, Records: server.Records, API: api, Sessions: sessions, OIDC: server.OIDC,
		Endpoint: server.Handler(), Recognise: endpoint.Recognise, Audit: server.Audit.Add,
		Balancers: server.Balancers.Live, Diagnosis: diagnosis.Sight, History: recorder.Of,
	}
	host, _, _ := net.SplitHostPort(advertise)
	certificate := ownCertificate(s.keys.ServiceCA, pki.Server("wetdock console", host, "localhost", "127.0.0.1"))
	if s.ConsoleTLS != (certfiles.Files{}) {
		source := &certfiles.Source{Files: s.ConsoleTLS, Fallback: certificate}
		certificate = func() (*tls.Certificate, error) { return source.At(time.Now()) }
	}
	server.Console = endpoint.Console{Pages: pages.Handler(), Certificate: certificate, NewLink: pages.NewLink, SignOut: sessions.EndAll}
	return errors.Join(mgr.Add(sessions), mgr.Add(recorder),
		builder.ControllerManagedBy(mgr).WithOptions(workers()).Named("sessions").For(&v1.AddressPool{}, builder.WithPredicates(asOffer)).
			Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
				return reconcile.Result{}, pages.EndExposedSessions(ctx)
			})))
}

// consoleTLS applies the flags for the console's certificate. Files that were recorded earlier are not checked, so that they cannot stop a start.
func consoleTLS(recorded certfiles.Files, cert, key string) (certfiles.Files, error) {
	switch {
	case cert == "" && key == "":
		return recorded, nil
	case cert == "none":
		return certfiles.Files{}, nil
	case cert == "" || key == "":
		return recorded, errors.New("--console-cert and --console-key go together; give both, even if one file holds both")
	}
	cert, errCert := filepath.Abs(cert)
	key, errKey := filepath.Abs(key)
	files := certfiles.Files{Cert: cert, Key: key}
	_, err := files.Load()
	if err = errors.Join(errCert, errKey, err); err != nil {
		return recorded, fmt.Errorf("--console-cert and --console-key: %w", err)
	}
	return files, nil
}
