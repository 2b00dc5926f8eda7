// Package watchdog sets Ready to Unknown whenever no service is checking it, so that an old result never passes for a fresh one.
package watchdog

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

const (
	// Silence is how long the service may be away before its last results are too old to stand.
	Silence = 5 * time.Second
	// checkEvery is how often a watchdog looks for the service.
	checkEvery = 1500 * time.Millisecond
	// markTimeout keeps an API that takes no writes, as on a full disk, from holding up a start or a down for long.
	markTimeout = 30 * time.Second
	// writers bounds the status writes under way at once.
	writers = 16
)

// Cause is why nothing is being checked. It becomes the conditions' reason and message.
type Cause struct{ Reason, Message string }

// The causes.
var (
	ServiceDown     = Cause{"ServiceDown", "the service is down, so nothing is being checked, though the cluster may well work; start it with wetdock up"}
	ServiceStarting = Cause{"ServiceStarting", "the service has just started, and has not checked this yet"}
	serviceStopped  = Cause{ServiceDown.Reason, "the service is down, so nothing is being checked"}
	noLeader        = Cause{ServiceDown.Reason, "the service is down, so nothing is being checked, though the cluster may well work; see the pods of the Deployment wetdock-system/wetdock-service"}
)

// Watch calls mark for as long as alive has been false for Silence. It returns when ctx ends.
func Watch(ctx context.Context, alive func(context.Context) bool, mark func(context.Context) error) {
	heard, logged := time.Now(), ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if alive(ctx) {
			heard = time.Now()
		} else if time.Since(heard) > Silence {
			if err := mark(ctx); err != nil && err.Error() != logged && ctx.Err() == nil {
				logged = err.Error()
				slog.Warn("cannot record that the service is down", "error", err)
			}
		}
	}, checkEvery)
}

// MarkStarting is for a service that has not started its controllers yet. A failure must not stop it, since it may be
// the one to repair the cause, and its first checks replace the conditions anyway.
func MarkStarting(ctx context.Context, config *rest.Config) {
	markOrLog(ctx, config, ServiceStarting)
}

// MarkStopped is for a service that has stopped its controllers for good.
func MarkStopped(ctx context.Context, config *rest.Config) { markOrLog(ctx, config, serviceStopped) }

func markOrLog(ctx context.Context, config *rest.Config, cause Cause) {
	if err := MarkUnknown(ctx, config, cause); err != nil && ctx.Err() == nil {
		slog.Warn("cannot withdraw the clusters' Ready conditions", "error", err)
	}
}

// MarkUnknown withdraws what was proven of every Cluster, Machine and LoadBalancer. What is already so marked is not written.
func MarkUnknown(ctx context.Context, config *rest.Config, cause Cause) error {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.QPS, config.Timeout, config.ContentType = -1, Silence, runtime.ContentTypeJSON
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"Cluster", "Machine", "LoadBalancer"} {
		mapper.Add(v1.GroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	api, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper, Log: logr.FromSlogHandler(slog.DiscardHandler)})
	if err = errors.Join(err, v1.AddToScheme(scheme)); err != nil {
		return err
	}
	return markAll(ctx, api, cause)
}

func markAll(ctx context.Context, api client.Client, cause Cause) error {
	var g errgroup.Group
	g.SetLimit(writers)
	for _, list := range []client.ObjectList{&v1.ClusterList{}, &v1.MachineList{}, &v1.LoadBalancerList{}} {
		err := api.List(ctx, list)
		if err == nil {
			err = meta.EachListItem(list, func(o runtime.Object) error {
				g.Go(func() error { return markOne(ctx, api, o.(client.Object), cause) })
				return nil
			})
		}
		if err != nil {
			return errors.Join(err, g.Wait())
		}
	}
	return g.Wait()
}

func markOne(ctx context.Context, api client.Client, o client.Object, cause Cause) error {
	outdated := false
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if outdated {
			if err := api.Get(ctx, client.ObjectKeyFromObject(o), o); err != nil {
				return err
			}
		}
		outdated = true
		before := o.DeepCopyObject().(client.Object)
		if !withdraw(o, cause) {
			return nil
		}
		return api.Status().Patch(ctx, o, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}))
}

func withdraw(o client.Object, cause Cause) (changed bool) {
	switch o := o.(type) {
	case *v1.Cluster:
		o.Status.ReadyNodes, o.Status.ReadyReplicas = 0, 0
		return condition.MarkUnknown(&o.Status.Conditions, cause.Reason, cause.Message)
	case *v1.Machine:
		return condition.MarkUnknown(&o.Status.Conditions, cause.Reason, cause.Message)
	case *v1.LoadBalancer:
		return condition.MarkUnknown(&o.Status.Conditions, cause.Reason, cause.Message)
	}
	return false
}
