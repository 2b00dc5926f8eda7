//go:build linux

package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/wetdock/wetdock/internal/network/frontdoor"
	"github.com/wetdock/wetdock/internal/network/tunnel"
	"github.com/wetdock/wetdock/internal/wire"
)

const handshakeTimeout = 10 * time.Second

// acceptRelayed accepts a relayed API client only once an API server is ready for it. Until then another gateway may take it.
func (g *gateway) acceptRelayed(ctx context.Context, req frontdoor.Request, wait func()) (server net.Conn, ok bool) {
	switch r := g.routes.Load(); {
	case req.PlaneID != r.ClusterID:
		return nil, false
	case req.Door != wire.DoorAPI:
		return nil, req.Door == wire.DoorTunnel
	case !r.admits(plainAddr(req.From), plainAddr(req.To)):
		return nil, true // The client is accepted, so that it can get the reason for the refusal.
	}
	server, err := g.api.dial(ctx, wait)
	return server, err == nil
}

func (g *gateway) serveDoor(ctx context.Context, c net.Conn) {
	switch c := c.(*frontdoor.Conn); c.Door {
	case wire.DoorAPI:
		g.serveClient(ctx, c)
	case wire.DoorTunnel:
		g.serveTunnel(ctx, c)
	default:
		c.Close()
	}
}

func (g *gateway) serveTunnel(ctx context.Context, c net.Conn) {
	s, machineID, err := g.handshake(ctx, c)
	if err != nil {
		g.metrics.handshakesFailed.Inc()
		slog.Debug("refused a tunnel", "from", c.RemoteAddr(), "error", err)
		return
	}
	defer g.agents.removeSession(machineID, s)
	_ = s.Run(ctx) // The table logs why a machine's tunnel ended.
}

func (g *gateway) handshake(ctx context.Context, c net.Conn) (s *tunnel.Session, machineID string, err error) {
	defer g.handshakes.Track(c)()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	caller, err := tunnel.Handshake(ctx, c, g.tlsConfig())
	if err != nil {
		return nil, "", err
	}
	id, ok := wire.IdentityOf(caller.Certificate)
	opts := tunnel.Options{Budget: g.budget, Metrics: g.metrics.tunnel}
	switch r := g.routes.Load(); {
	case !ok:
		err = errors.New("the certificate is neither a machine's nor the service's")
	case id.IsService() && caller.Role == tunnel.RoleService:
		// The service's session is outside the budget, so that it still works when the cluster has used the budget up.
		return caller.Admit(tunnel.Options{Handle: g.serveService}), "", nil
	case id.ClusterID != r.ClusterID:
		err = errors.New("the certificate is not that of a machine of this cluster")
	case caller.Role == tunnel.RoleStreams:
		opts.Handle = g.serveAgent
		s, err = g.agents.admit(id.MachineID, caller, opts)
	case caller.Role == tunnel.RolePackets:
		opts.Packet = func(p []byte) { g.relay(id.MachineID, p) }
		s, err = g.agents.admit(id.MachineID, caller, opts)
	default:
		err = fmt.Errorf("a machine cannot connect in the role %.32q", caller.Role)
	}
	if err != nil {
		caller.Refuse(err.Error())
	}
	return s, id.MachineID, err
}

// serveAgent serves a stream that a machine has opened.
func (g *gateway) serveAgent(st *tunnel.Stream) {
	if st.Kind != tunnel.KindAPI {
		st.Refuse("a machine may connect only to the API server")
		return
	}
	server, err := g.api.dial(st.Context(), func() {})
	if err != nil {
		st.Refuse(err.Error())
		return
	}
	defer g.api.clients.add(func() { st.Refuse(errNotReady.Error()) })()
	st.Accept()
	tunnel.Join(st, server)
}

func (g *gateway) relay(senderID string, packet []byte) {
	to, result := g.routes.Load().nextHop(senderID, packet)
	if to != nil {
		if s := g.agents.packetsOf(to.ID); s == nil || !s.SendPacket(packet) {
			result = packetUndelivered
		}
	}
	g.metrics.packets[result].Inc()
}

// serveService is the other end of a Client.
func (g *gateway) serveService(st *tunnel.Stream) {
	var (
		onward *tunnel.Stream
		err    error
	)
	switch st.Kind {
	case tunnel.KindStatus:
		g.reload()
		status := g.agents.status()
		status.APIStarting = !g.api.isReady()
		err = json.NewEncoder(st).Encode(status)
	case tunnel.KindMetrics:
		err = g.metrics.write(st)
	case tunnel.KindDial:
		onward, err = g.dial(st.Context(), st.Target)
	case tunnel.KindControl:
		g.reload()
		onward, err = g.dialMachine(st.Context(), st.Target, tunnel.KindControl, "")
	default:
		err = fmt.Errorf("this gateway serves no streams of kind %d", st.Kind)
	}
	switch {
	case err != nil:
		st.Refuse(err.Error())
	case onward != nil:
		st.Accept()
		tunnel.Join(st, onward)
	default:
		st.Close()
	}
}
