//go:build linux

// Package history keeps the recent measurements of gateways and routers in memory.
package history

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/clusterclient"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
)

const (
	// Interval is the time between two samples.
	Interval = 10 * time.Second
	// Span is how far the history goes back.
	Span = 15 * time.Minute
)

// Sample holds one cluster's measurements at one moment. A value that could not be measured is negative.
type Sample struct {
	At time.Time
	// RoundTrip is the round-trip time of the slowest connected node, in seconds.
	RoundTrip float64
	// TunnelBytes and BalancerBytes count both directions, since the gateway or the router started.
	TunnelBytes, BalancerBytes float64
}

// Recorder samples each cluster that has nodes.
type Recorder struct {
	Management     client.Reader
	ClusterClients *clusterclient.Pool
	Routers        func(clusterID string) dataplane.Control

	mu      sync.Mutex
	samples map[string][]Sample // by cluster id, oldest first
}

// Samples returns a cluster's samples, oldest first.
func (r *Recorder) Samples(clusterID string) []Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.samples[clusterID])
}

// Start takes samples until ctx is canceled.
func (r *Recorder) Start(ctx context.Context) error {
	for pause.For(ctx, Interval) {
		r.sampleAll(ctx)
	}
	return nil
}

func (r *Recorder) sampleAll(ctx context.Context) {
	var clusters v1.ClusterList
	var balancers v1.LoadBalancerList
	// A failure leaves a gap in the plots.
	_ = r.Management.List(ctx, &clusters, client.UnsafeDisableDeepCopy)
	_ = r.Management.List(ctx, &balancers, client.UnsafeDisableDeepCopy)
	hasBalancer := map[string]bool{}
	for i := range balancers.Items {
		hasBalancer[balancers.Items[i].Spec.ClusterID] = true
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := range clusters.Items {
		status := &clusters.Items[i].Status
		if api := r.ClusterClients.Get(status.ID); api != nil && status.Nodes > 0 && !status.Stopped {
			group.Go(func() error {
				r.add(status.ID, r.measure(ctx, api, status.ID, hasBalancer[status.ID]))
				return nil
			})
		}
	}
	_ = group.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.samples, func(_ string, all []Sample) bool { return time.Since(all[len(all)-1].At) > Span })
}

func (r *Recorder) add(clusterID string, s Sample) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.samples == nil {
		r.samples = map[string][]Sample{}
	}
	recent := slices.DeleteFunc(r.samples[clusterID], func(old Sample) bool { return s.At.Sub(old.At) > Span })
	r.samples[clusterID] = append(recent, s)
}

func (r *Recorder) measure(ctx context.Context, api *clusterclient.Client, clusterID string, hasBalancer bool) Sample {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	text, _ := api.Gateway.Metrics(ctx) // If this fails, the values stay unmeasured.
	s := fromGateway(text)
	s.At = time.Now()
	if !hasBalancer {
		return s
	}
	if report, err := r.Routers(clusterID).Report(ctx); err == nil {
		s.BalancerBytes = 0
		for _, state := range report {
			s.BalancerBytes += float64(state.BytesIn + state.BytesOut)
		}
	}
	return s
}

func fromGateway(metrics []byte) Sample {
	s := Sample{RoundTrip: -1, TunnelBytes: -1, BalancerBytes: -1}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(metrics))
	if err != nil {
		return s
	}
	for _, m := range families["wetdock_gateway_node_round_trip_seconds"].GetMetric() {
		s.RoundTrip = max(s.RoundTrip, m.GetGauge().GetValue())
	}
	for _, m := range families["wetdock_tunnel_bytes_total"].GetMetric() {
		s.TunnelBytes = max(s.TunnelBytes, 0) + m.GetCounter().GetValue()
	}
	return s
}
