//go:build linux

package gateway

import (
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/common/expfmt"

	"github.com/wetdock/wetdock/internal/network/tunnel"
)

type metrics struct {
	registry                     *prometheus.Registry
	tunnel                       *tunnel.Metrics
	handshakesFailed, apiRefused prometheus.Counter
	clients                      prometheus.Gauge
	dialsOK, dialsFailed         prometheus.Observer
	packets                      map[string]prometheus.Counter
}

func newMetrics(g *gateway) *metrics {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), nodeCollector{g})
	f := promauto.With(r)
	f.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "wetdock_gateway_api_ready", Help: "Whether clients are passed to the API server, and not held.",
	}, func() float64 {
		if g.api.isReady() {
			return 1
		}
		return 0
	})
	dials := f.NewHistogramVec(prometheus.HistogramOpts{
		Name: "wetdock_gateway_dial_seconds", Help: "How long dials through the tunnels took.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
	}, []string{"result"})
	m := &metrics{
		registry: r,
		tunnel:   tunnel.NewMetrics(r),
		handshakesFailed: f.NewCounter(prometheus.CounterOpts{
			Name: "wetdock_gateway_handshakes_failed_total", Help: "Connections for a tunnel that were not admitted.",
		}),
		apiRefused: f.NewCounter(prometheus.CounterOpts{
			Name: "wetdock_gateway_api_refused_total", Help: "Connections for the API from outside its source ranges.",
		}),
		clients: f.NewGauge(prometheus.GaugeOpts{
			Name: "wetdock_gateway_api_connections", Help: "Connections to the API server, other than through a tunnel.",
		}),
		dialsOK:     dials.WithLabelValues("ok"),
		dialsFailed: dials.WithLabelValues("failed"),
		packets:     map[string]prometheus.Counter{},
	}
	packets := f.NewCounterVec(prometheus.CounterOpts{
		Name: "wetdock_gateway_packets_total", Help: "Packets that came to the relay.",
	}, []string{"result"})
	for _, result := range []string{packetRelayed, packetMalformed, packetSpoofed, packetNoOwner, packetUndelivered} {
		m.packets[result] = packets.WithLabelValues(result)
	}
	return m
}

func (m *metrics) observeDial(took time.Duration, err error) {
	if err != nil {
		m.dialsFailed.Observe(took.Seconds())
	} else {
		m.dialsOK.Observe(took.Seconds())
	}
}

func (m *metrics) write(w io.Writer) error {
	families, err := m.registry.Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}

var (
	connectedDesc = prometheus.NewDesc("wetdock_gateway_node_connected", "Whether the node's tunnel is up.", []string{"node", "machine"}, nil)
	roundTripDesc = prometheus.NewDesc("wetdock_gateway_node_round_trip_seconds", "The latest round trip to the node's agent.",
		[]string{"node", "machine"}, nil)
)

type nodeCollector struct{ g *gateway }

func (nodeCollector) Describe(out chan<- *prometheus.Desc) {
	out <- connectedDesc
	out <- roundTripDesc
}

func (c nodeCollector) Collect(out chan<- prometheus.Metric) {
	status := c.g.agents.status()
	for id, m := range c.g.routes.Load().byID {
		if m.Router {
			continue
		}
		var up float64
		if t := status.Machines[id]; t.Connected {
			up = 1
			out <- prometheus.MustNewConstMetric(roundTripDesc, prometheus.GaugeValue, t.RoundTrip.Seconds(), m.Name, id)
		}
		out <- prometheus.MustNewConstMetric(connectedDesc, prometheus.GaugeValue, up, m.Name, id)
	}
}
