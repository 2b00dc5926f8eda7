// Package metrics exports the service's objects as Prometheus metrics. It keeps no state between scrapes.
package metrics

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	controllers "sigs.k8s.io/controller-runtime/pkg/metrics"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/management"
	"github.com/wetdock/wetdock/internal/plane"
	"github.com/wetdock/wetdock/internal/plane/etcd"
)

// etcdTimeout is shared by all etcds, so that one that hangs cannot fail the scrape.
const etcdTimeout = 3 * time.Second

// Source reads the state of one service.
type Source struct {
	Management *management.Client
	Runner     plane.Runner
	ServiceID  string
	// OwnKeys returns the service's CA and the management API's keys.
	OwnKeys func() (serviceCA string, management plane.Keys, err error)
}

// Handler serves the metrics of the objects, the controllers and the process.
func (s *Source) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	liveHeap := collectors.GoRuntimeMetricsRule{Matcher: regexp.MustCompile(`^/gc/heap/live:bytes$`)}
	registry.MustRegister(s, collectors.NewGoCollector(collectors.WithGoCollectorRuntimeMetrics(liveHeap)),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reconciliations := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		all, err := controllers.Registry.Gather()
		return slices.DeleteFunc(all, func(f *dto.MetricFamily) bool {
			return !strings.HasPrefix(f.GetName(), "controller_runtime_reconcile_")
		}), err
	})
	return promhttp.HandlerFor(prometheus.Gatherers{registry, reconciliations}, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
}

// Describe implements prometheus.Collector. With no description, the collector is unchecked.
func (*Source) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (s *Source) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*etcdTimeout)
	defer cancel()
	current, err := s.read(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(buildInfo, err)
		return
	}
	current.write(func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	})
}

func (s *Source) read(ctx context.Context) (current state, err error) {
	var (
		clusters v1.ClusterList
		machines v1.MachineList
		backups  v1.BackupList
		volumes  v1.VolumeList
		pools    v1.AddressPoolList
	)
	current = state{version: version.String(), keys: map[string]plane.Keys{}, etcds: map[string]etcd.Status{}}
	current.serviceCA, current.keys[managementName], err = s.OwnKeys()
	err = errors.Join(err, s.Management.List(ctx, &clusters), s.Management.List(ctx, &machines),
		s.Management.List(ctx, &backups), s.Management.List(ctx, &pools))
	err = errors.Join(err, s.Management.List(ctx, &volumes))
	current.volumes = volumes.Items
	current.clusters, current.machines, current.backups, current.pools = clusters.Items, machines.Items, backups.Items, pools.Items
	// An installation has no management control plane, and no single disk.
	for _, own := range s.Runner.EtcdMembers(ctx, s.ServiceID) {
		current.diskFree = &own.Free
	}

	etcdCtx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	readEtcd := func(key, id string) {
		if status, err := s.Runner.Etcd(id).Status(etcdCtx); err == nil {
			current.etcds[key] = status
		}
	}
	readEtcd(managementName, s.ServiceID)
	for i := range current.clusters {
		if c := &current.clusters[i].Status; c.Endpoint != "" && !c.Stopped {
			readEtcd(c.ID, c.ID)
			// The cluster's status reports unreadable keys.
			if keys, err := s.Management.Keys(ctx, c.ID); err == nil {
				current.keys[c.ID] = keys.Keys
			}
		}
	}
	return current, err
}
