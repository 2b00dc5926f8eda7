package podnet

import (
	"log/slog"
	"net/netip"
	"slices"
)

// The methods in this file are called with Network.mu held, unless they take it.

type peer struct {
	Peer
	chooser
	hops   [directKinds]hop // where each direct path leads now
	ownKey key              // what this machine gave the peer to sign with
	key    key              // what the peer gave this machine; zero until then
}

// setPeers follows the config, and keeps the paths of the peers that stay.
func (n *Network) setPeers(saved map[string]savedPath) {
	old := n.peers
	n.peers = make(map[netip.Addr]*peer, len(n.config.Peers))
	for _, wanted := range n.config.Peers {
		p := old[wanted.Address]
		if p == nil || p.ID != wanted.ID {
			p = n.newPeer(wanted, saved[wanted.ID])
			n.markChanged()
		}
		moved := !slices.Equal(p.Endpoints, wanted.Endpoints)
		if p.Name != wanted.Name {
			n.markChanged()
		}
		p.Peer = wanted
		p.intervals = intervalsFor(len(n.config.Peers))
		if moved {
			n.recheckHops(p)
		}
		n.peers[wanted.Address] = p
	}
	if len(n.peers) != len(old) {
		n.markChanged()
	}
}

// newPeer adopts a saved path unchecked. recheckHops checks it before any route is added.
func (n *Network) newPeer(wanted Peer, saved savedPath) *peer {
	p := &peer{Peer: wanted, ownKey: keyFor(n.setup.state.Secret, wanted.ID)}
	p.chooser = newChooser(func(k kind, next bool) int { return n.preparePath(p, k, next) })
	if len(saved.Key) != len(p.key) {
		return p
	}
	p.key = key(saved.Key)
	if k := slices.Index(paths[:directKinds], saved.Path); k >= 0 && saved.MTU > smallProbe && saved.MTU <= MTU {
		p.kind = kind(k)
		p.mtu = saved.MTU
		p.hops[k].endpoint = saved.Endpoint
	}
	return p
}

func (n *Network) pathsToSave() map[string]savedPath {
	n.mu.Lock()
	defer n.mu.Unlock()
	saved := map[string]savedPath{}
	for _, p := range n.peers {
		if p.kind != byRelay {
			saved[p.ID] = savedPath{Path: paths[p.kind], Endpoint: p.hops[p.kind].endpoint, MTU: p.mtu, Key: slices.Clone(p.key[:])}
		}
	}
	return saved
}

// recheckHops handles a change of the peer's addresses or this machine's. The caller then syncs the routes.
func (n *Network) recheckHops(p *peer) {
	for k := range directKinds {
		p.hops[k] = n.resolve(p, k, p.hops[k].endpoint)
	}
	if p.kind != byRelay && p.hops[p.kind].limit == 0 {
		n.abandon(p, "the peer's endpoint is withdrawn or out of reach")
	}
	p.restart()
}

func (n *Network) abandon(p *peer, reason any) {
	slog.Info("fell back to the relay", "peer", p.Name, "path", paths[p.kind], "reason", reason)
	p.abandon()
	n.markChanged()
}

// preparePath points a path at one of the peer's endpoints, for the chooser. The path in use keeps its endpoint.
func (n *Network) preparePath(p *peer, k kind, next bool) (limit int) {
	at := max(slices.Index(p.Endpoints, p.hops[k].endpoint), 0)
	if next && p.hops[k].limit > 0 {
		at++
	}
	var h hop
	for i := 0; i < len(p.Endpoints) && h.limit == 0; i++ {
		h = n.resolve(p, k, p.Endpoints[(at+i)%len(p.Endpoints)])
		if k == p.kind {
			break
		}
	}
	if h.limit == 0 {
		return 0
	}
	return n.setHop(p, k, h)
}

// setHop returns the hop's limit, or 0 if the kernel refuses the hop.
func (n *Network) setHop(p *peer, k kind, h hop) (limit int) {
	if h == p.hops[k] {
		return h.limit
	}
	p.hops[k] = h
	if err := n.installHop(p, k); err != nil {
		slog.Debug("cannot try a path", "peer", p.Name, "path", paths[k], "err", err)
		p.hops[k].limit = 0
	}
	return p.hops[k].limit
}

// step lets f run the peer's chooser, and then makes the routes follow its choice.
func (n *Network) step(p *peer, f func() []probe) []probe {
	kind, mtu := p.kind, p.mtu
	send := f()
	if p.kind == kind && p.mtu == mtu {
		return send
	}
	slog.Info("chose a path", "peer", p.Name, "path", paths[p.kind], "mtu", p.mtu)
	n.markChanged()
	if err := n.installRoutes(p); err != nil {
		slog.Warn("cannot route to a peer", "peer", p.Name, "err", err)
	}
	return send
}
