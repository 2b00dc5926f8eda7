//go:build linux

package tunnel

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// Metrics count the streams of any number of sessions.
type Metrics struct {
	sent, received, opened prometheus.Counter
	streams                prometheus.Gauge
}

// NewMetrics registers the metrics that both ends have. r may be nil.
func NewMetrics(r prometheus.Registerer) *Metrics {
	f := promauto.With(r)
	bytes := f.NewCounterVec(prometheus.CounterOpts{
		Name: "wetdock_tunnel_bytes_total", Help: "Bytes that streams have carried.",
	}, []string{"direction"})
	return &Metrics{
		sent:     bytes.WithLabelValues("sent"),
		received: bytes.WithLabelValues("received"),
		opened:   f.NewCounter(prometheus.CounterOpts{Name: "wetdock_tunnel_streams_total", Help: "Streams that either end has opened."}),
		streams:  f.NewGauge(prometheus.GaugeOpts{Name: "wetdock_tunnel_streams", Help: "Streams that are open now."}),
	}
}

var unregistered = sync.OnceValue(func() *Metrics { return NewMetrics(nil) })
