package service

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/auth/session"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/service/settings"
	"github.com/wetdock/wetdock/internal/wire"
)

// Config describes one run of the service, wherever that is.
type Config struct {
	Settings  settings.Settings
	Home      home.Home
	Artifacts *artifacts.Manager
	ServiceCA pki.Authority
	// UserCA is the management API's CA bundle, which users' certificates chain to.
	UserCA string
	// Advertise is the front door's address as others reach it.
	Advertise string
	Started   time.Time
	Clock     clock.PassiveClock
	// NewQueue creates the controllers' queues. It is nil unless a test's Clock must drive them.
	NewQueue func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) workqueue.TypedRateLimitingInterface[reconcile.Request]
}

// Service holds what a Platform is built from. Run adds everything else.
type Service struct {
	Config
	// Manager also runs the platform's own controllers.
	Manager    manager.Manager
	Management *management.Client
	// ClientTLS authenticates the service to its gateways and pods.
	ClientTLS *tls.Config
	Sessions  *session.Store

	events *events
}

// New connects to the management API. Nothing runs before Run is called.
func New(ctx context.Context, config Config, api *rest.Config, options manager.Options) (*Service, error) {
	options.Scheme = management.Scheme()
	options.Metrics = metricsserver.Options{BindAddress: "0"}
	options.GracefulShutdownTimeout = new(10 * time.Second)
	mgr, err := manager.New(api, options)
	if err != nil {
		return nil, err
	}
	if err := management.Index(ctx, mgr.GetFieldIndexer()); err != nil {
		return nil, err
	}
	objects := &management.Client{Client: mgr.GetClient(), APIReader: mgr.GetAPIReader()}
	certificate := config.ServiceCA.Renewing(pki.Leaf{Subject: wire.Identity{}.Subject(), Lifetime: config.Settings.CertificateLife})
	return &Service{
		Config: config, Manager: mgr, Management: objects,
		ClientTLS: &tls.Config{
			RootCAs:              pki.Pool(config.ServiceCA.Bundle()),
			GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate() },
		},
		Sessions: &session.Store{Client: objects, APIReader: objects.APIReader},
		events:   &events{ctx: ctx, management: objects, objectDeleted: make(chan struct{}, 1)},
	}, nil
}

// Run runs the controllers, and serves the endpoint on l, until ctx ends.
func (s *Service) Run(ctx context.Context, platform Platform, l net.Listener) error {
	c, err := s.newComponents(platform)
	if err != nil {
		return err
	}
	defer c.clusterClients.CloseAll()
	// No controller may act if the management data seems lost.
	if err := c.collector.Check(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.addControllers(c), s.addEndpoint(c, platform, l)); err != nil {
		return err
	}
	return s.Manager.Start(ctx)
}

// Go runs tasks from the start of the controllers until their end. A task's error ends the service.
func (s *Service) Go(tasks ...func(context.Context) error) (err error) {
	for _, task := range tasks {
		err = errors.Join(err, s.Manager.Add(manager.RunnableFunc(task)))
	}
	return err
}

// Controller begins a controller with this many workers. It retries soon, since a failed reconciliation also delays a health check.
func (s *Service) Controller(name string, workers int) *builder.Builder {
	return builder.ControllerManagedBy(s.Manager).Named(name).WithOptions(controller.Options{
		MaxConcurrentReconciles: workers,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](50*time.Millisecond, 5*time.Second),
		NewQueue:                s.NewQueue,
	})
}

// PlaneChanged has the cluster of a control plane reconciled.
func (s *Service) PlaneChanged(id string) { s.events.planeChanged(id) }
