//go:build linux

package uplink

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/wetdock/wetdock/internal/network/tunnel"
)

type metrics struct {
	tunnel                                       *tunnel.Metrics
	connections, dialsFailed                     prometheus.Counter
	packetsSent, packetsReceived, packetsDropped prometheus.Counter
}

func newMetrics(r prometheus.Registerer, l *Uplink) *metrics {
	f := promauto.With(r)
	f.NewGaugeFunc(prometheus.GaugeOpts{Name: "wetdock_agent_tunnel_connected", Help: "Whether the tunnel is up."}, func() float64 {
		if s, _ := l.current(); s != nil {
			return 1
		}
		return 0
	})
	f.NewGaugeFunc(prometheus.GaugeOpts{Name: "wetdock_agent_tunnel_round_trip_seconds", Help: "The latest round trip to the gateway."},
		func() float64 {
			if s, _ := l.current(); s != nil {
				return s.RoundTrip().Seconds()
			}
			return 0
		})
	packets := f.NewCounterVec(prometheus.CounterOpts{Name: "wetdock_agent_packets_total", Help: "Packets to and from the relay."},
		[]string{"result"})
	return &metrics{
		tunnel: tunnel.NewMetrics(r),
		connections: f.NewCounter(prometheus.CounterOpts{
			Name: "wetdock_agent_tunnel_connections_total", Help: "How often the tunnel came up.",
		}),
		dialsFailed: f.NewCounter(prometheus.CounterOpts{
			Name: "wetdock_agent_dials_failed_total", Help: "Dials for the control plane that failed or were not allowed.",
		}),
		packetsSent:     packets.WithLabelValues("sent"),
		packetsReceived: packets.WithLabelValues("received"),
		packetsDropped:  packets.WithLabelValues("dropped"),
	}
}
