package service

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/wetdock/wetdock/internal/auth/apiproxy"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/service/endpoint"
	"github.com/wetdock/wetdock/internal/wire"
)

// addAccess lets people use an installation: it answers on l in place of a management API of the service's own.
// It completes server, so it comes before addConsole.
func addAccess(mgr manager.Manager, server *endpoint.Server, keys keyring, l net.Listener) error {
	proxy, err := apiproxy.New(mgr.GetConfig(), server.Audit.Add)
	if err != nil {
		return err
	}
	id := server.Info.ID
	server.Projects.Installation, server.Proxy = id, proxy.Config("wetdock-console")
	gate := &apiproxy.Gate{Proxy: proxy, ServiceID: id, PeopleCA: pki.Pool(server.PeopleCA), ServiceCA: server.ServiceCA.Bundle(), Recognise: endpoint.Recognise}
	certificate := ownCertificate(keys.Management.CA, pki.Server("the management API", wire.DoorAPI.Name(id, wire.Domain)).For(server.CertificateLife))
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}
	return errors.Join(
		mgr.Add(watchRevocation(revocationAnnotation{mgr.GetClient()}, server)),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return endpoint.ServeTLS(ctx, l, config, gate) })),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			_ = wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(ctx context.Context) (bool, error) {
				err := ensureDefaultProject(ctx, server.Records)
				if err != nil && ctx.Err() == nil {
					slog.Warn("cannot create the project default yet", "error", err)
				}
				return err == nil, nil
			})
			return nil
		})))
}
