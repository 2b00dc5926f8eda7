package service

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/condition"
	"github.com/wetdock/wetdock/internal/home"
	"github.com/wetdock/wetdock/internal/wire"
)

// silence is how long the service may be away before what it last proved is too old to stand.
const silence = 5 * time.Second

// Answers returns a check of whether the service serves. The answer is no secret, and is checked against its id.
func (r Record) Answers(patience time.Duration) func(context.Context) bool {
	client := &http.Client{Timeout: patience, Transport: &http.Transport{
		IdleConnTimeout: 10 * time.Second, TLSClientConfig: &tls.Config{ServerName: wire.ServiceName, InsecureSkipVerify: true},
	}}
	return func(ctx context.Context) bool {
		var info wire.ServiceInfo
		req, err := wire.NewRequest(ctx, "https://"+r.Loopback(), wire.RouteVersion, nil)
		return err == nil && wire.Call(client, req, &info) == nil && info.ID == r.ID
	}
}

// watchService runs in the front door, which outlives the service. Without it, a Cluster would stay Ready
// for as long as nobody proves anything.
func watchService(ctx context.Context, h home.Home, r Record) {
	ctrllog.SetLogger(logr.Discard())
	answers, heard, said := r.Answers(silence), time.Now(), ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if answers(ctx) {
			heard = time.Now()
		} else if time.Since(heard) > silence {
			if err := doubtAll(ctx, h); err != nil && err.Error() != said && ctx.Err() == nil {
				said = err.Error()
				slog.Warn("cannot record that the service is down", "error", err)
			}
		}
	}, 1500*time.Millisecond)
}

func doubtAll(ctx context.Context, h home.Home) error {
	config, err := clientcmd.BuildConfigFromFlags("", h.ClientConfig())
	if err != nil {
		return err
	}
	config.QPS, config.Timeout = -1, 5*time.Second
	scheme, mapper := runtime.NewScheme(), meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1.GroupVersion.WithKind("Cluster"), meta.RESTScopeNamespace)
	api, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper})
	if err = errors.Join(err, v1.AddToScheme(scheme)); err != nil {
		return err
	}
	var clusters v1.ClusterList
	err = api.List(ctx, &clusters)
	for i := range clusters.Items {
		c := &clusters.Items[i]
		before := c.DeepCopy()
		if condition.Doubt(&c.Status.Conditions, "ServiceDown", "the service is down, so nothing is being checked, though the cluster may well work; start it with wetdock up") {
			err = errors.Join(err, api.Status().Patch(ctx, c, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})))
		}
	}
	return err
}
