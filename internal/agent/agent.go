// Package agent is all that runs on a node: it keeps the tunnel, the pod network and the node's programs.
// It needs the service only for news, and starts from its last configuration without it.
package agent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"golang.org/x/sync/errgroup"
	"gopkg.in/natefinch/lumberjack.v2"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/agent/remote"
	"github.com/wetdock/wetdock/internal/agent/state"
	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/version"
	"github.com/wetdock/wetdock/internal/linux/pidlock"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/network/networkpolicy"
	"github.com/wetdock/wetdock/internal/network/podnet"
	"github.com/wetdock/wetdock/internal/network/tunnel/uplink"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// errUpdated ends an agent whose successor is in place.
var errUpdated = errors.New("a new wetdock is in place")

// ErrOrdered ends an agent whose machine is to be put back as it was before it joined.
var ErrOrdered = errors.New("the service has ordered this machine to clean itself")

type agent struct {
	dir      state.Dir
	who      wire.Identity
	store    *binaries.Store
	service  *remote.Client
	link     *uplink.Link
	network  *podnet.Network
	programs *supervise.Supervisor
	metrics  *prometheus.Registry
	// group owns every goroutine, also those that start once the first configuration is known.
	group *errgroup.Group

	identity atomic.Pointer[state.Identity]
	config   atomic.Pointer[agentapi.MachineConfig] // nil until there is one
	removed  atomic.Bool
	enforcer atomic.Pointer[networkpolicy.Enforcer] // nil until it runs, and with the user's own pod network

	// Each of these holds at most one wake-up, and is never closed.
	configChanged, imagesChanged, reportChanged chan struct{}

	mu       sync.Mutex
	progress progress
}

// progress is how far the agent has got with its configuration.
type progress struct {
	generation  int64
	problem     string
	trust       string
	rotation    rotation
	images      []string
	imageErrors map[string]string
	imageSerial int64
}

// Run runs the agent of the machine whose state is in dir, until ctx ends. Its pods run on without it,
// unless the whole machine stops.
func Run(ctx context.Context, dir string, log io.Writer) error {
	d := state.Dir(dir)
	if _, err := os.Stat(d.Order()); err == nil {
		return ErrOrdered
	}
	if !exists(d.Identity()) && !exists(d.Token()) {
		return fmt.Errorf("this machine has not joined a cluster (there is no %s); run wetdock node join TOKEN", d.Identity())
	}
	if err := preflight.Settle(); err != nil {
		return err
	}
	lock, err := pidlock.Take(d.Lock())
	if held, ok := errors.AsType[*pidlock.HeldError](err); ok {
		return fmt.Errorf("an agent already runs on %s, as process %d", d, held.PID)
	} else if err != nil {
		return err
	}
	defer lock.Close()
	if err := os.MkdirAll(d.Logs(), 0o700); err != nil {
		return err
	}
	file := &lumberjack.Logger{Filename: filepath.Join(d.Logs(), "agent.log"), MaxSize: 10, MaxBackups: 3}
	slog.SetDefault(slog.New(slog.NewMultiHandler(slog.NewTextHandler(log, nil), slog.NewTextHandler(file, nil))))

	switch err := run(ctx, d); {
	case errors.Is(err, errUpdated):
		slog.Info("following the service to its version")
		self := filepath.Join(d.Bin(), agentapi.FileWetdock)
		return syscall.Exec(self, []string{self, "agent", "--home", dir}, os.Environ())
	case ctx.Err() == nil:
		return err
	}
	slog.Info("stopped; the pods run on until wetdock node leave, and wetdock agent resumes")
	return nil
}

func run(ctx context.Context, dir state.Dir) error {
	identity, err := identityOf(ctx, dir)
	if err != nil {
		return err
	}
	a := &agent{
		dir: dir, store: &binaries.Store{Dir: dir.Programs()}, metrics: prometheus.NewRegistry(),
		configChanged: make(chan struct{}, 1), imagesChanged: make(chan struct{}, 1), reportChanged: make(chan struct{}, 1),
	}
	if a.who, err = identity.Who(); err != nil {
		return fmt.Errorf("%s: %w", dir.Identity(), err)
	}
	slog.Info("starting", "version", version.String(), "machine", a.who.MachineID, "service", identity.FrontDoor)
	a.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	a.identity.Store(&identity)
	a.service = remote.AsMachine(func() state.Identity { return *a.identity.Load() })
	a.programs = supervise.New(dir.Logs(), func() { wake(a.reportChanged) })
	a.link = uplink.New(uplink.Config{
		FrontDoor: identity.FrontDoor, ClusterID: a.who.ClusterID, Version: version.String(), Registry: a.metrics,
		TLS:     func() *tls.Config { return remote.TLS(*a.identity.Load()) },
		Policy:  a.policy,
		Packets: func(packet []byte) { a.network.Deliver(packet) },
	})
	a.network = podnet.New(podnet.Options{
		RecordDir: dir.Host(), CNIDir: node.CNIDir, Send: a.link.SendPacket, OnChange: func() { wake(a.reportChanged) },
	})
	a.loadConfig()
	if names, _ := ondisk.List(dir.Volumes()); len(names) > 0 { // The report tells of none that cannot be listed.
		if err := dir.ProtectVolumes(); err != nil {
			slog.Warn("an older wetdock node leave would erase this machine's volumes", "error", err)
		}
	}

	// The pods need all of the agent while they end, so its loops outlast the signal.
	signalled := ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	a.group, ctx = errgroup.WithContext(ctx)
	a.group.Go(func() error {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-signalled.Done():
			if machineStops(ctx) {
				a.stopPods(ctx)
			}
		}
		return nil
	})
	for _, loop := range []func(context.Context) error{
		a.programs.Run, a.keepIdentity, a.followConfig, (&applier{agent: a}).run, a.report, a.serveControl,
	} {
		a.group.Go(func() error { return loop(ctx) })
	}
	return a.group.Wait()
}

// policy is asked only once the link runs, which is after the first configuration.
func (a *agent) policy() uplink.Policy {
	c := a.config.Load()
	return uplink.Policy{Address: c.Address, NodeRange: c.NodeRange, PodRange: c.ClusterPodRange, ServiceRange: c.ServiceRange}
}

func (a *agent) note(change func(*progress)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change(&a.progress)
	wake(a.reportChanged)
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
