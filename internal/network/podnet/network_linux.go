package podnet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/forwarding"
	"github.com/wetdock/wetdock/internal/linux/nft"
	"github.com/wetdock/wetdock/internal/linux/rtnetlink"
	"github.com/wetdock/wetdock/internal/network/hostfirewall"
)

// resyncInterval bounds how long a deleted link, route or rule stays missing, and a changed address unreported.
const resyncInterval = 2 * time.Second

// Options are what a Network needs from the agent.
type Options struct {
	// StateDir is a directory for this package alone. CNIDir is where containerd looks for its network configuration.
	StateDir, CNIDir string
	// Send gives a packet to the gateway's relay. It must not block or keep the packet, and is called concurrently.
	Send func(packet []byte)
	// OnChange, if set, is called by Run after Endpoints or Paths have changed.
	OnChange func()
}

// Network is one machine's part of its cluster's network.
type Network struct {
	options     Options
	applied     chan struct{} // closed by the first Apply that succeeds
	changed     chan struct{} // holds a token while a change is yet to be saved and reported
	repairNow   chan struct{} // holds a token while a repair is due early
	relayed     chan []byte   // probes from the relay
	device      atomic.Pointer[os.File]
	relayConfig atomic.Pointer[Config] // for the relay, which needs only what cannot change, and takes no lock

	// setup is held while commands run and files are written. Lock it before mu.
	setup struct {
		sync.Mutex
		state     *state
		firewall  *hostfirewall.Manager
		nodePorts nodePorts
	}

	mu        sync.Mutex
	config    Config // written with setup held too, so either lock is enough to read it
	links     links
	peers     map[netip.Addr]*peer // by wetdock address
	endpoints []netip.Addr
}

// New changes nothing on the machine; Apply does.
func New(options Options) *Network {
	n := &Network{
		options:   options,
		applied:   make(chan struct{}),
		changed:   make(chan struct{}, 1),
		repairNow: make(chan struct{}, 1),
		relayed:   make(chan []byte, 1024),
	}
	n.relayConfig.Store(&Config{})
	return n
}

// Apply makes the machine match config. When it returns, the machine's addresses are usable and the CNI file exists.
// A config that is refused changes nothing.
func (n *Network) Apply(ctx context.Context, config Config) error {
	config, err := config.normalized()
	if err != nil {
		return err
	}
	n.setup.Lock()
	defer n.setup.Unlock()
	var saved map[string]savedPath
	if old := n.config; old.MachineID == "" {
		n.setup.state, err = openState(config, n.options)
		if err != nil {
			return err
		}
		if err := releaseStaleLeases(config, n.options.StateDir); err != nil {
			return err
		}
		n.setup.firewall = hostfirewall.New(n.options.StateDir, config.MachineID)
		n.setup.nodePorts = readNodePorts(n.options.StateDir)
		saved = readPaths(n.options.StateDir)
	} else if old.MachineID != config.MachineID || old.Address != config.Address || old.Local != config.Local ||
		old.CNI != config.CNI || config.CNI && old.PodRange != config.PodRange || !slices.Equal(old.ranges(), config.ranges()) {
		return errors.New("a machine's address and ranges cannot change; remove it from the cluster and add it again")
	}

	n.relayConfig.Store(&config)
	n.mu.Lock()
	n.config = config
	n.setPeers(saved)
	n.mu.Unlock()
	if err := n.converge(ctx); err != nil {
		return err
	}
	select {
	case <-n.applied:
	default:
		close(n.applied)
	}
	return nil
}

// openState reads the machine's state file or, if Check finds no conflict, starts a new state.
func openState(c Config, o Options) (*state, error) {
	r, err := readState(o.StateDir)
	switch {
	case err == nil && r.MachineID != c.MachineID:
		return nil, fmt.Errorf("%s belongs to machine %s; run wetdock node leave first", o.StateDir, r.MachineID)
	case err == nil && r.CNIFile != "" && filepath.Dir(r.CNIFile) != o.CNIDir: // The first release kept it in the agent's directory.
		err = removeFile(r.CNIFile)
		r.CNIFile = filepath.Join(o.CNIDir, cniFileName(o.CNIDir))
		return r, err
	case !errors.Is(err, fs.ErrNotExist):
		return r, err
	}
	if err := Check(c); err != nil {
		return nil, err
	}
	r = newState(c, o.CNIDir)
	r.ForeignTables, err = tablesInUse()
	return r, err
}

// converge changes only what differs from the config and the chosen paths. The caller holds setup.
func (n *Network) converge(ctx context.Context) error {
	c, r := n.config, n.setup.state
	// The rules come first, so that no link is open, and nothing is forwarded, without them.
	if err := n.convergeRules(ctx); err != nil {
		return err
	}
	links, err := ensureLinks(c)
	if err != nil {
		return err
	}
	endpoints, err := ownEndpoints(c)
	if err != nil {
		return err
	}
	if err := n.convergePaths(links, endpoints); err != nil {
		return err
	}
	if c.CNI {
		if err := ensureCNIConfig(r.CNIFile, c, filepath.Join(n.options.StateDir, leaseDir), links.podMTU); err != nil {
			return err
		}
	}
	if c.Local {
		return nil // It has no other firewall.
	}
	return n.setup.firewall.Ensure(ctx, c.acceptRules(n.setup.nodePorts))
}

func (n *Network) convergeRules(ctx context.Context) (err error) {
	r := n.setup.state
	var (
		ports     nodePorts
		firewalld hostfirewall.Firewalld
		own       []netip.Addr
	)
	if !n.config.Local {
		ports = n.setup.nodePorts.without(n.setup.firewall.Denied(ctx))
		firewalld = n.setup.firewall.Firewalld(ctx)
		if own, err = ownAddresses(); err != nil {
			return err
		}
		r.Forwarding, err = forwarding.Claim(r.MachineID, r.Forwarding)
		if err != nil {
			return err
		}
	}
	if err := r.write(n.options.StateDir); err != nil {
		return err
	}
	if err := n.config.table(ports, firewalld, own).Ensure(ctx); err != nil {
		return fmt.Errorf("load the machine's rules: %w", err)
	}
	if n.config.Local {
		// The namespace is wetdock's own. kube-proxy rejects a Service with no pods by ICMP, which must reach every
		// client every time.
		return errors.Join(rtnetlink.SetSysctl("ipv4/ip_forward", "1"), rtnetlink.SetSysctl("ipv4/icmp_ratelimit", "0"))
	}
	return forwarding.Ensure(ctx, r.MachineID, r.Forwarding, n.config.forwarded()...)
}

func (n *Network) convergePaths(links links, endpoints []netip.Addr) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if links != n.links || !slices.Equal(endpoints, n.endpoints) {
		n.links, n.endpoints = links, endpoints
		for _, p := range n.peers {
			n.recheckHops(p)
		}
		n.markChanged()
	}
	return n.syncRoutes()
}

// Run probes paths, carries the relay's packets, and repairs what others delete, until ctx is canceled. It may start
// before the first Apply. It logs and survives every failure, and leaves everything in place.
func (n *Network) Run(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return nil
	case <-n.applied:
	}
	n.mu.Lock()
	c := n.config
	n.mu.Unlock()

	var wg sync.WaitGroup
	wg.Go(func() { n.runRelay(ctx) })
	wg.Go(func() { n.repair(ctx) })
	wg.Go(func() { n.report(ctx) })
	if !c.Local {
		wg.Go(func() { n.runProber(ctx, c.Address) })
		wg.Go(func() { renewLease(ctx, c.Address) })
		wg.Go(func() { nft.WatchDeletions(ctx, func() { wake(n.repairNow) }) })
	}
	wg.Wait()
	return nil
}

func (n *Network) repair(ctx context.Context) {
	var lastFailure string
	for pause.OrWake(ctx, resyncInterval, n.repairNow) {
		n.setup.Lock()
		err := n.converge(ctx)
		n.setup.Unlock()
		if err == nil {
			lastFailure = ""
		} else if ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			slog.Warn("cannot repair the machine's network", "err", err)
		}
	}
}

func (n *Network) markChanged() { wake(n.changed) }

func wake(token chan<- struct{}) {
	select {
	case token <- struct{}{}:
	default:
	}
}

// report saves and announces changes, in batches when many come at once.
func (n *Network) report(ctx context.Context) {
	save := func() {
		if err := writePaths(n.options.StateDir, n.pathsToSave()); err != nil {
			slog.Warn("cannot save the paths to other machines", "err", err)
		}
	}
	defer save()
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.changed:
		}
		save()
		if n.options.OnChange != nil {
			n.options.OnChange()
		}
		pause.For(ctx, 200*time.Millisecond)
	}
}

// Endpoints lists the real addresses at which peers may try this machine. A local machine has none.
func (n *Network) Endpoints() []netip.Addr {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.endpoints)
}

// Paths returns how each peer, by name, is reached now.
func (n *Network) Paths() map[string]Path {
	n.mu.Lock()
	defer n.mu.Unlock()
	chosen := make(map[string]Path, len(n.peers))
	for _, p := range n.peers {
		chosen[p.Name] = paths[p.kind]
		if n.config.Local && p.Local {
			chosen[p.Name] = PathRoute
		}
	}
	return chosen
}
