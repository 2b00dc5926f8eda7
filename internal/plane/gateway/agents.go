//go:build linux

package gateway

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/wetdock/wetdock/internal/network/tunnel"
)

var (
	errRemoved      = errors.New("the machine was removed from the cluster")
	errMoreGateways = errors.New("the cluster has more gateways now")
	errReplaced     = errors.New("a newer connection of the machine took over")
)

// agents is the table of tunnels, with an entry for each listed machine.
type agents struct {
	mu        sync.RWMutex
	cluster   string
	placement tunnel.Replica
	byID      map[string]*agent
	connected []*agent
}

type agent struct {
	name             string
	router           bool
	streams, packets *tunnel.Session // nil while there is none
	hello            tunnel.Hello    // of the latest tunnel
	remoteAddr       string
	listed, since    time.Time
	displaced        []string // agent instances that a later one has displaced
}

func newAgents() *agents { return &agents{byID: map[string]*agent{}} }

// setMachines updates the table to the list of machines, and disconnects the machines that were removed.
func (t *agents) setMachines(r *routes) {
	t.mu.Lock()
	defer t.mu.Unlock()
	was := t.placement
	t.cluster = r.ClusterName
	t.placement = tunnel.Replica{Gateways: r.Gateways, Member: r.Member}
	for id, a := range t.byID {
		if r.byID[id] == nil {
			t.disconnect(a, errRemoved)
			delete(t.byID, id)
		} else if t.placement != was && a.packets != nil {
			a.packets.Close(errMoreGateways) // The agent redials and learns of the new gateways. No stream breaks.
		}
	}
	for id, m := range r.byID {
		if t.byID[id] == nil {
			t.byID[id] = &agent{listed: time.Now()}
		}
		t.byID[id].name, t.byID[id].router = m.Name, m.Router
	}
}

// admit makes the caller the machine's tunnel, replacing any older one.
//
// Two clones of a machine would displace each other forever. So an agent process that was
// displaced by another must wait until the machine has no tunnel.
func (t *agents) admit(id string, c *tunnel.PendingSession, opts tunnel.Options) (*tunnel.Session, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.byID[id]
	if a == nil {
		return nil, fmt.Errorf("machine %s is no member of cluster %q; run wetdock node leave, and join again", id, t.cluster)
	}
	c.Replica = t.placement
	if c.Role == tunnel.RolePackets {
		if a.streams == nil || a.hello.Instance != c.Instance {
			return nil, errors.New("packets are relayed only for the agent that holds the machine's tunnel")
		}
		if a.packets != nil {
			a.packets.Close(errReplaced)
		}
		a.packets = c.Admit(opts)
		return a.packets, nil
	}
	if a.streams != nil && a.hello.Instance != c.Instance {
		if slices.Contains(a.displaced, c.Instance) {
			return nil, fmt.Errorf("another agent with the identity of node %q is connected from %s; "+
				"if this machine was copied, run wetdock node leave on the copy, and join it anew", a.name, a.remoteAddr)
		}
		a.displaced = append(a.displaced[max(0, len(a.displaced)-15):], a.hello.Instance)
	}
	t.disconnect(a, errReplaced)
	a.streams = c.Admit(opts)
	a.hello = c.Hello
	a.remoteAddr = a.streams.RemoteAddr().String()
	a.since = time.Now()
	if !a.router {
		t.connected = append(t.connected, a)
	}
	slog.Info("tunnel up", "node", a.name, "from", a.remoteAddr, "version", c.Version)
	return a.streams, nil
}

// removeSession removes a closed session from the table, unless another has replaced it.
func (t *agents) removeSession(id string, s *tunnel.Session) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch a := t.byID[id]; {
	case a == nil:
	case a.streams == s:
		t.disconnect(a, s.Err())
	case a.packets == s:
		a.packets = nil
	}
}

func (t *agents) disconnect(a *agent, cause error) {
	if a.streams == nil {
		return
	}
	slog.Info("tunnel down", "node", a.name, "cause", cause)
	a.streams.Close(cause)
	if a.packets != nil {
		a.packets.Close(cause)
	}
	a.streams, a.packets = nil, nil
	a.since = time.Now()
	t.connected = slices.DeleteFunc(t.connected, func(other *agent) bool { return other == a })
}

// tunnelOf returns a machine's tunnel. Its error is shown to users of kubectl.
func (t *agents) tunnelOf(id string) (candidate, error) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	a := t.byID[id]
	if a == nil {
		return candidate{}, fmt.Errorf("machine %q is no member of cluster %q", id, t.cluster)
	}
	since := a.since
	switch {
	case a.streams != nil && a.streams.Err() == nil:
		return candidate{a.name, a.streams}, nil
	case a.streams != nil:
		since = time.Now()
	case since.IsZero():
		since = a.listed
	}
	return candidate{}, notConnected(a.name, t.cluster, since, time.Now())
}

func notConnected(node, cluster string, since, now time.Time) error {
	layout := time.TimeOnly
	if now.Sub(since) >= 24*time.Hour {
		layout = time.DateTime
	}
	return fmt.Errorf("node %q has not been connected to the control plane since %s; see wetdock node list %s",
		node, since.Format(layout), cluster)
}

func (t *agents) packetsOf(id string) *tunnel.Session {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if a := t.byID[id]; a != nil {
		return a.packets
	}
	return nil
}

// candidate is a tunnel to dial through.
type candidate struct {
	name    string
	session *tunnel.Session
}

// pickRandom returns up to n tunnels, starting at a random one.
func (t *agents) pickRandom(n int) []candidate {
	t.mu.RLock()
	defer t.mu.RUnlock()
	picked := make([]candidate, min(n, len(t.connected)))
	start := rand.IntN(max(1, len(t.connected)))
	for i := range picked {
		a := t.connected[(start+i)%len(t.connected)]
		picked[i] = candidate{a.name, a.streams}
	}
	return picked
}

func (t *agents) status() Status {
	t.mu.RLock()
	defer t.mu.RUnlock()
	s := Status{Machines: make(map[string]Tunnel, len(t.byID))}
	for id, a := range t.byID {
		state := Tunnel{Since: a.since, AgentVersion: a.hello.Version, RemoteAddr: a.remoteAddr}
		if a.streams != nil && a.streams.Err() == nil {
			state.RoundTrip = a.streams.RoundTrip()
			state.Connected = state.RoundTrip > 0
		}
		s.Machines[id] = state
	}
	return s
}
