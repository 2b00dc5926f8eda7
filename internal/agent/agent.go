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

// errUpdated stops an agent once a newer wetdock binary is in place.
var errUpdated = errors.New("a new wetdock is in place")

// ErrCleanupRequested stops an agent whose machine must be restored to its state from before the join.
var ErrCleanupRequested = errors.New("the service has asked this machine to clean itself up")

type agent struct {
	dir      state.Dir
	id       wire.Identity
	store    *binaries.Store
	service  *remote.Client
	link     *uplink.Uplink
	network  *podnet.Network
	programs *supervise.Supervisor
	metrics  *prometheus.Registry
	// group owns every goroutine, also those that start once the first configuration is known.
	group *errgroup.Group

	identity atomic.Pointer[state.Identity]
	config   atomic.Pointer[agentapi.MachineConfig] // nil until there is one
	removed  atomic.Bool
	enforcer atomic.Pointer[networkpolicy.Enforcer] // nil until it runs, and if the user brings their own pod network

	// Each of these holds at most one wake-up, and is never closed.
	configChanged, imagesChanged, reportChanged chan struct{}

	mu       sync.Mutex
	progress progress
}

// progress is how far the agent has got with its configuration.
type progress struct {
	generation   int64
	problem      string
	trust        string
	rotation     rotation
	images       []string
	imageErrors  map[string]string
	imageRetries []string
	imageSerial  int64
}

// Run runs the agent of the machine whose state is in dir, until ctx is done. The pods keep running without the agent,
// unless the whole machine stops.
func Run(ctx context.Context, dir string, log io.Writer) error {
	d := state.Dir(dir)
	if _, err := os.Stat(d.CleanupRequest()); err == nil {
		return ErrCleanupRequested
	}
	if !exists(d.Identity()) && !exists(d.Token()) {
		return fmt.Errorf("this machine has not joined a cluster (there is no %s); run wetdock node join TOKEN", d.Identity())
	}
	if err := preflight.PrepareProcess(); err != nil {
		return err
	}
	lock, err := pidlock.Acquire(d.Lock())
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
		slog.Info("restarting with the service's version of wetdock")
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
		dir: dir, store: &binaries.Store{Dir: dir.Binaries()}, metrics: prometheus.NewRegistry(),
		configChanged: make(chan struct{}, 1), imagesChanged: make(chan struct{}, 1), reportChanged: make(chan struct{}, 1),
	}
	a.id, err = identity.IDs()
	if err != nil {
		return fmt.Errorf("%s: %w", dir.Identity(), err)
	}
	slog.Info("starting", "version", version.String(), "machine", a.id.MachineID, "service", identity.FrontDoor)
	a.metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	a.identity.Store(&identity)
	a.service = remote.AsMachine(func() state.Identity { return *a.identity.Load() })
	a.programs = supervise.New(dir.Logs(), func() { wake(a.reportChanged) })
	a.link = uplink.New(uplink.Config{
		FrontDoor: identity.FrontDoor, ClusterID: a.id.ClusterID, Version: version.String(), Registry: a.metrics,
		TLS:     func() *tls.Config { return remote.TLS(*a.identity.Load()) },
		Policy:  a.policy,
		Packets: func(packet []byte) { a.network.Deliver(packet) },
	})
	a.network = podnet.New(podnet.Options{
		StateDir: dir.Host(), CNIDir: node.CNIDir, Send: a.link.SendPacket, OnChange: func() { wake(a.reportChanged) },
	})
	a.loadConfig()
	if names, _ := ondisk.List(dir.Volumes()); len(names) > 0 { // The status report, too, treats volumes that cannot be listed as absent.
		if err := dir.ProtectVolumes(); err != nil {
			slog.Warn("an older wetdock node leave would erase this machine's volumes", "error", err)
		}
	}

	// The pods need the whole agent while they stop, so its loops outlive the signal.
	signalled := ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	a.group, ctx = errgroup.WithContext(ctx)
	a.group.Go(func() error {
		defer cancel()
		select {
		case <-ctx.Done():
		case <-signalled.Done():
			if machineIsStopping(ctx) {
				a.stopPods(ctx)
			}
		}
		return nil
	})
	for _, loop := range []func(context.Context) error{
		a.programs.Run, a.maintainIdentity, a.watchConfig, (&applier{agent: a}).run, a.reportStatus, a.serveControl,
	} {
		a.group.Go(func() error { return loop(ctx) })
	}
	return a.group.Wait()
}

// policy is called only once the link runs, which is after the first configuration has arrived.
func (a *agent) policy() uplink.Policy {
	c := a.config.Load()
	return uplink.Policy{Address: c.Address, NodeRange: c.NodeRange, PodRange: c.ClusterPodRange, ServiceRange: c.ServiceRange}
}

// updateProgress applies change, and triggers a report to the service.
func (a *agent) updateProgress(change func(*progress)) {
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
