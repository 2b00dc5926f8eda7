// Package watchdog sets Ready to Unknown whenever no service is checking it, so that a stale result is
// never mistaken for a current one.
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
	// StaleAfter is how long the service may be down before its last results are withdrawn.
	StaleAfter = 5 * time.Second
	// checkInterval is how often a watchdog checks for the service.
	checkInterval = 1500 * time.Millisecond
	// markTimeout keeps an API that accepts no writes, as on a full disk, from delaying a start or a shutdown for long.
	markTimeout = 30 * time.Second
	// maxWriters limits the number of concurrent status writes.
	maxWriters = 16
)

// Cause is why nothing is being checked. It becomes the conditions' reason and message.
type Cause struct {
	Reason  v1.Reason
	Message string
}

// The causes.
var (
	ServiceDown     = Cause{v1.ReasonServiceDown, "the service is down, so nothing is being checked, though the cluster may well work; start it with wetdock up"}
	ServiceStarting = Cause{v1.ReasonServiceStarting, "the service has just started, and has not checked this yet"}
	serviceStopped  = Cause{v1.ReasonServiceDown, "the service is down, so nothing is being checked"}
	noLeader        = Cause{v1.ReasonServiceDown, "the service is down, so nothing is being checked, though the cluster may well work; see the pods of the Deployment wetdock-system/wetdock-service"}
)

// Watch calls mark repeatedly while alive has been false for longer than StaleAfter. It returns when ctx is canceled.
func Watch(ctx context.Context, alive func(context.Context) bool, mark func(context.Context) error) {
	lastAlive := time.Now()
	logged := ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if alive(ctx) {
			lastAlive = time.Now()
		} else if time.Since(lastAlive) > StaleAfter {
			if err := mark(ctx); err != nil && err.Error() != logged && ctx.Err() == nil {
				logged = err.Error()
				slog.Warn("cannot record that the service is down", "error", err)
			}
		}
	}, checkInterval)
}

// MarkStarting is called before a service starts its controllers. A failure must not stop the service, since the
// service may repair the cause, and its first checks replace the conditions anyway.
func MarkStarting(ctx context.Context, config *rest.Config) {
	markOrLog(ctx, config, ServiceStarting)
}

// MarkStopped is called after a service has stopped its controllers for good.
func MarkStopped(ctx context.Context, config *rest.Config) { markOrLog(ctx, config, serviceStopped) }

func markOrLog(ctx context.Context, config *rest.Config, cause Cause) {
	if err := MarkUnknown(ctx, config, cause); err != nil && ctx.Err() == nil {
		slog.Warn("cannot withdraw the clusters' Ready conditions", "error", err)
	}
}

// MarkUnknown withdraws the verified conditions of every Cluster, Machine and LoadBalancer. It does
// not write objects that are already marked.
func MarkUnknown(ctx context.Context, config *rest.Config, cause Cause) error {
	ctx, cancel := context.WithTimeout(ctx, markTimeout)
	defer cancel()
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = rest.NoWarnings{}
	config.QPS = -1
	config.Timeout = StaleAfter
	config.ContentType = runtime.ContentTypeJSON
	scheme := runtime.NewScheme()
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"Cluster", "Machine", "LoadBalancer"} {
		mapper.Add(v1.GroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	api, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper, Log: logr.FromSlogHandler(slog.DiscardHandler)})
	err = errors.Join(err, v1.AddToScheme(scheme))
	if err != nil {
		return err
	}
	return markAll(ctx, api, cause)
}

func markAll(ctx context.Context, api client.Client, cause Cause) error {
	var g errgroup.Group
	g.SetLimit(maxWriters)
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
		if o.Status.Phase == v1.PhaseReady {
			o.Status.Phase = v1.PhaseUnknown
		}
		return condition.MarkUnknown(&o.Status.Conditions, cause.Reason, cause.Message)
	case *v1.Machine:
		return condition.MarkUnknown(&o.Status.Conditions, cause.Reason, cause.Message)
	case *v1.LoadBalancer:
		return condition.MarkUnknown(&o.Status.Conditions, cause.Reason, cause.Message)
	}
	return false
}
