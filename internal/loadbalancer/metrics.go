package loadbalancer

import (
	"io"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// WriteMetrics writes the result of Live in Prometheus' text format.
func WriteMetrics(w io.Writer, balancers []v1.LoadBalancer) error {
	registry := prometheus.NewRegistry()
	f := promauto.With(registry)
	labels := func(more ...string) []string { return append([]string{"project", "cluster", "service"}, more...) }
	gauge := func(name, help string, more ...string) *prometheus.GaugeVec {
		return f.NewGaugeVec(prometheus.GaugeOpts{Name: "wetdock_lb_" + name, Help: help}, labels(more...))
	}
	counter := func(name, help string, more ...string) *prometheus.CounterVec {
		return f.NewCounterVec(prometheus.CounterOpts{Name: "wetdock_lb_" + name, Help: help}, labels(more...))
	}
	var (
		ready       = gauge("ready", "Whether the load balancer is open on all its ports.", "type", "pool", "address", "reason")
		ports       = gauge("port_open", "Whether the firewall admits anyone to the port.", "port")
		backends    = gauge("backends", "Nodes that get new connections.")
		endpoints   = gauge("endpoints", "Ready pods of the Service.")
		connections = counter("connections_total", "Connections that were given a node.")
		packets     = counter("packets_total", "Packets from (in) and to (out) clients.", "direction")
		byteCount   = counter("bytes_total", "Bytes from (in) and to (out) clients, with their IP headers.", "direction")
	)
	boolValue := map[bool]float64{true: 1}
	for i := range balancers {
		lb := &balancers[i]
		of := func(more ...string) []string {
			return append([]string{lb.Namespace, lb.Spec.Cluster, lb.Spec.Service}, more...)
		}
		readiness := condition.Of(lb.Status.Conditions, v1.ConditionReady)
		ready.WithLabelValues(of(lower(lb.Spec.Type), lb.Spec.Pool, lb.Spec.Address, string(readiness.Reason))...).Set(boolValue[readiness.Done])
		live := lb.Status.Live
		if live == nil {
			continue
		}
		for _, a := range live.Access {
			ports.WithLabelValues(of(a.String())...).Set(boolValue[len(a.Sources) > 0])
		}
		backends.WithLabelValues(of()...).Set(float64(len(live.Backends)))
		if live.Endpoints != nil {
			endpoints.WithLabelValues(of()...).Set(float64(*live.Endpoints))
		}
		connections.WithLabelValues(of()...).Add(float64(live.Traffic.Connections))
		packets.WithLabelValues(of("in")...).Add(float64(live.Traffic.PacketsIn))
		packets.WithLabelValues(of("out")...).Add(float64(live.Traffic.PacketsOut))
		byteCount.WithLabelValues(of("in")...).Add(float64(live.Traffic.BytesIn))
		byteCount.WithLabelValues(of("out")...).Add(float64(live.Traffic.BytesOut))
	}
	families, err := registry.Gather()
	for _, family := range families {
		if err == nil {
			_, err = expfmt.MetricFamilyToText(w, family)
		}
	}
	return err
}
