package service

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cluster/findings"
	"github.com/wetdock/wetdock/internal/management"
)

func newManager(config *rest.Config, o manager.Options) (manager.Manager, error) {
	o.Metrics, o.GracefulShutdownTimeout = metrics.Options{BindAddress: "0"}, new(10*time.Second)
	return manager.New(config, o)
}

// control runs the controllers and the endpoint until ctx ends.
func (s *service) control(ctx context.Context, mgr manager.Manager, where place, advertise string, l net.Listener) error {
	if err := management.Index(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	p, err := s.newParts(ctx, mgr, advertise)
	if err != nil {
		return err
	}
	defer p.close()
	if err := where.furnish(ctx, p); err != nil {
		return err
	}
	p.connect()
	// No controller may act on records that seem lost.
	if err := p.collector.Check(ctx); err != nil {
		return err
	}
	diagnosis := &findings.Poster{Guests: p.guests}
	err = errors.Join(
		builder.ControllerManagedBy(mgr).WithOptions(p.workers).For(&v1.Cluster{}).Owns(&corev1.Secret{}).
			Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(p.events.machineChanged)).
			Watches(&v1.Machine{}, handler.EnqueueRequestsFromMapFunc(p.events.peerChanged), builder.WithPredicates(asPeer)).
			WatchesRawSource(&p.events.clusters).Complete(p.clusters),
		builder.ControllerManagedBy(mgr).WithOptions(p.workers).For(&v1.Machine{}).
			Watches(&v1.Cluster{}, handler.EnqueueRequestsFromMapFunc(p.events.clusterChanged)).
			WatchesRawSource(&p.events.machines).Complete(fairly(p.machines)),
		addBackups(mgr, p.workers, p.backups),
		addVolumes(mgr, p.volumes),
		addProjects(mgr, p.server.Projects),
		mgr.Add(pruneLogins(p.server.Logins, p.server.Projects)),
		addUpkeep(mgr, p.clusters, p.collector),
		mgr.Add(diagnosis),
		s.addConsole(mgr, p.server, diagnosis, advertise),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return s.prune(ctx, p.records) })),
		mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
			slog.Info("serving", "advertise", advertise)
			return p.server.Serve(ctx, l)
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

// prune waits until all that ran an earlier wetdock has had time to follow this one,
// and until no token is left whose user data may name that one's digest.
func (s *service) prune(ctx context.Context, recs *management.Records) error {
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
