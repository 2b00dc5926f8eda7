package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/wetdock/wetdock/internal/agent/node"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/base/pki"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/network/podnet"
	"github.com/wetdock/wetdock/internal/wire"
	"github.com/wetdock/wetdock/internal/wire/agentapi"
)

// applier makes the machine match its configuration. Its fields belong to its one goroutine.
type applier struct {
	*agent
	linked      []agentapi.File // the binaries that Bin links to
	networking  bool            // the link and the pod network run
	host        *node.Host
	started     bool   // the kubelet was started
	certificate string // the kubelet's client certificate
}

func (a *applier) run(ctx context.Context) error {
	retry := backoff{action: "apply the configuration"}
	for {
		var err error
		if c := a.config.Load(); a.removed.Load() {
			a.programs.Set(nil)
			a.started = false
		} else if c != nil {
			if err = a.apply(ctx, c); errors.Is(err, errUpdated) || ctx.Err() != nil {
				return err
			}
			a.updateProgress(func(p *progress) {
				p.problem = ""
				if err != nil {
					p.problem = err.Error()
				} else {
					p.generation = c.Generation
				}
			})
		}
		// Wake up periodically too, since certificates become due for renewal without any event.
		if !pause.OrWake(ctx, retry.next(err, pki.NextCheckIn(a.certificate, time.Now(), 10*time.Minute)), a.configChanged) {
			return nil
		}
	}
}

func (a *applier) apply(ctx context.Context, c *agentapi.MachineConfig) error {
	if err := a.ensureNetwork(ctx, c); err != nil {
		return fmt.Errorf("set up the pod network: %w", err)
	}
	// A node that already has binaries keeps using them while newer ones are unavailable.
	binariesErr := a.ensureBinaries(ctx, c)
	if errors.Is(binariesErr, errUpdated) || (binariesErr != nil && !exists(filepath.Join(a.dir.Bin(), "kubelet"))) {
		return binariesErr
	}
	creds, err := a.credentials(ctx, c.ClusterCA, time.Now())
	if err != nil {
		return fmt.Errorf("get the kubelet's certificates: %w", err)
	}
	if err := a.enforcePolicies(ctx, c); err != nil {
		return fmt.Errorf("enforce NetworkPolicies: %w", err)
	}
	a.certificate = creds.KubeletClient.Cert
	if a.host == nil {
		a.host, err = a.inspectHost(ctx, c)
		if err != nil {
			return err
		}
	}
	d, err := node.Describe(*c, *a.host, creds)
	if err != nil {
		return err
	}
	if err := syncDir(node.FilesDir(a.dir), d.Files); err != nil {
		return err
	}
	if !a.started {
		// Without its pause image, the kubelet would try a registry and then back off.
		a.programs.Set([]supervise.Program{d.Containerd, d.KubeProxy})
		if err := a.importBundled(ctx, agentapi.FileSystemImages); err != nil {
			return err
		}
		if a.kubeletAwaitsImages(c) {
			wake(a.imagesChanged)
			return binariesErr
		}
	}
	a.programs.Set([]supervise.Program{d.Containerd, d.KubeProxy, d.Kubelet})
	a.started = true
	a.updateProgress(func(p *progress) {
		p.trust = agentapi.TrustOf(c.ClusterCA)
		p.rotation.apply(c.Rotation, time.Now())
	})
	wake(a.imagesChanged)
	return binariesErr
}

// ensureNetwork configures the pod network. The first time, it also starts everything that needs the machine's addresses.
func (a *applier) ensureNetwork(ctx context.Context, c *agentapi.MachineConfig) error {
	config := podnet.Config{
		MachineID: a.id.MachineID, Address: c.Address, PodRange: c.PodRange,
		NodeRange: c.NodeRange, ClusterPodRange: c.ClusterPodRange, ServiceRange: c.ServiceRange,
		Local: c.Local, CNI: c.CNI, RelayOnly: c.RelayOnly, Internal: c.Internal,
	}
	for _, peer := range c.Peers {
		config.Peers = append(config.Peers, podnet.Peer(peer))
	}
	if err := a.network.Apply(ctx, config); err != nil || a.networking {
		return err
	}
	api, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(wire.NodeAPI))
	if err != nil {
		return err
	}
	a.networking = true
	a.group.Go(func() error { return a.link.ServeAPI(ctx, api) })
	a.group.Go(func() error { return a.link.Run(ctx) })
	a.group.Go(func() error { return a.network.Run(ctx) })
	a.group.Go(func() error { return a.maintainImages(ctx) })
	if !c.Local {
		a.group.Go(func() error { return a.network.FollowServices(ctx, a.apiClient(), apiServer) })
	}
	return nil
}

// syncDir makes dir hold these files and no others.
func syncDir(dir string, files map[string][]byte) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	wanted := map[string]bool{dir: true}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := atomicfile.WriteDerived(path, content, 0o600); err != nil {
			return err
		}
		for ; !wanted[path]; path = filepath.Dir(path) {
			wanted[path] = true
		}
	}
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || wanted[path] {
			return err
		}
		if err := os.RemoveAll(path); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}
