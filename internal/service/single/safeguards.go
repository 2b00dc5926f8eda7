package single

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/plane/process"
	"github.com/wetdock/wetdock/internal/service"
	"github.com/wetdock/wetdock/internal/service/keyring"
	"github.com/wetdock/wetdock/internal/service/purge"
	"github.com/wetdock/wetdock/internal/service/rebuild"
	"github.com/wetdock/wetdock/internal/service/settings"
)

// rebuildHost reads the keys from their file, since another goroutine changes those in memory. Without them, no Secret can be read.
func rebuildHost(h home.Home, serviceID string) rebuild.Host {
	var keys keyring.Keyring
	_ = atomicfile.ReadJSON(h.Keys(), &keys)
	return rebuild.Host{Home: h, ServiceID: serviceID, Encryption: keys.Management.Encryption}
}

// PurgeLosses returns what the user must be warned of before a purge of the home. The service may be running, stopped or dead.
func PurgeLosses(ctx context.Context, h home.Home) (purge.Losses, error) {
	set, err := settings.Read(h)
	if err != nil || set.ID == "" {
		return purge.Losses{}, err
	}
	runner := &process.Runner{Home: h, ServiceID: set.ID}
	return rebuildHost(h, set.ID).Losses(ctx, runner.Etcd(set.ID))
}

// addSafeguards adds the controller that saves in the home what a purge and a rebuild need even when the management data is lost.
func (s *single) addSafeguards(svc *service.Service) error {
	host := rebuildHost(s.home, s.ID)
	one, newSpec := service.Singleton, builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return svc.Controller("safeguards", 1).
		Watches(&v1.FirewallRule{}, one).Watches(&rbacv1.RoleBinding{}, one).Watches(&corev1.Secret{}, one).Watches(&v1.Backup{}, one).
		Watches(&corev1.Namespace{}, one).Watches(&v1.LoadBalancer{}, one, newSpec).
		Watches(&v1.Cluster{}, one, builder.WithPredicates(predicate.Funcs{UpdateFunc: changedForRebuild})).
		Watches(&v1.Project{}, one, newSpec).Watches(&v1.AddressPool{}, one, newSpec).
		Complete(reconcile.Func(func(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
			start := time.Now()
			err := host.SaveSafeguards(ctx, s.runner.Etcd(s.ID))
			pause.For(ctx, min(4*time.Since(start), time.Second)) // A burst of changes then takes a fifth of a CPU at most.
			return reconcile.Result{}, err
		}))
}

// changedForRebuild ignores the part of a Cluster's status that the service observes again in each health check.
func changedForRebuild(e event.UpdateEvent) bool {
	decided := func(o client.Object) v1.ClusterStatus {
		s := o.(*v1.Cluster).Status
		s.Conditions, s.Warnings, s.ReadyNodes, s.ReadyReplicas = nil, nil, 0, 0
		return s
	}
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() ||
		!equality.Semantic.DeepEqual(decided(e.ObjectOld), decided(e.ObjectNew))
}
