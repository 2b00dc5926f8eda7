package hosted

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/auth/apiproxy"
	"github.com/wetdock/wetdock/internal/auth/audit"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/bootstrap"
	"github.com/wetdock/wetdock/internal/service/endpoint/httpapi"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/wire"
)

// addUserAccess serves users on l, in place of an embedded management API, since the host cluster does not know wetdock's users.
// It returns the configuration with which the service calls the host cluster on a user's behalf.
func (s *hosted) addUserAccess(svc *service.Service, log audit.Sink, l net.Listener) (*rest.Config, error) {
	proxy, err := apiproxy.New(svc.Manager.GetConfig(), log.Add)
	if err != nil {
		return nil, err
	}
	handler := &apiproxy.Handler{
		Proxy: proxy, ServiceID: s.ID, UserCA: pki.Pool(svc.UserCA), ServiceCA: svc.ServiceCA.Bundle(), OnAuthenticated: httpapi.MarkAuthenticated,
	}
	leaf := pki.Server("the management API", wire.DoorAPI.Name(s.ID, wire.Domain)).WithLifetime(s.CertificateLife)
	certificate := s.identity.Load().keys.Management.CA.Renewing(leaf)
	config := &tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return certificate() },
	}
	return proxy.Config("wetdock-console"), svc.Go(
		keyring.WatchRevocation(keyring.RevocationAnnotation{Client: svc.Management}, svc.UserCA, svc.Sessions),
		func(ctx context.Context) error { return httpapi.ServeTLS(ctx, l, config, handler) },
		func(ctx context.Context) error { return createDefaultProject(ctx, svc.Management) })
}

// createDefaultProject retries until it succeeds, or ctx is cancelled.
func createDefaultProject(ctx context.Context, c client.Client) error {
	_ = wait.PollUntilContextCancel(ctx, 5*time.Second, true, func(ctx context.Context) (bool, error) {
		err := bootstrap.EnsureDefaultProject(ctx, c)
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot create the project default yet", "error", err)
		}
		return err == nil, nil
	})
	return nil
}
