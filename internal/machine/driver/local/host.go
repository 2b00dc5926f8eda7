// Package local runs machines, and their cluster's router, as sandboxes on the service's host.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/router"
	"github.com/wetdock/wetdock/internal/plane/capacity"
)

// Disk is the free disk space that a new service needs for its binaries, its management API, a first cluster and the reserve.
const Disk = 2560 << 20

// stopGrace is the time that the programs of a machine or a router get to stop.
const stopGrace = 20 * time.Second

// Host is the machine that the service runs on.
type Host struct {
	Home                   home.Home
	ServiceID              string
	Network                netip.Prefix
	FrontDoorPort, DNSPort uint16
	Artifacts              *artifacts.Manager

	etcdGrowth capacity.EtcdGrowth
}

// Routed lists the ranges that the host has routes to, except wetdock's own.
func (h *Host) Routed() ([]netip.Prefix, error) {
	return preflight.Routed(edge.LinkPrefix(h.ServiceID))
}

// Check returns an error if the host cannot run this many more machines of the given kind.
func (h *Host) Check(ctx context.Context, machines v1.LocalMachines, more int) ([]string, error) {
	for i, m := range machines.Mounts {
		if _, err := os.Stat(m.Source); err != nil {
			return nil, fmt.Errorf("spec.localMachines.mounts[%d].source: the service's host has no %s (%w); create it, or correct the path",
				i, m.Source, errors.Unwrap(err))
		}
	}
	if more <= 0 {
		return nil, nil
	}
	return preflight.Check(ctx, preflight.Needs{Home: string(h.Home), Nodes: true})
}

// CheckCapacity refuses a demand that would use the disk space and memory that are reserved for the running clusters.
func (h *Host) CheckCapacity(wanted, starting capacity.Demand) error {
	return capacity.Check(h.Home, wanted, starting)
}

// CheckEtcdGrowth returns an error if a cluster's etcd must not grow.
func (h *Host) CheckEtcdGrowth(clusterID string) error {
	return h.etcdGrowth.Check(h.Home, clusterID)
}

// RaiseLimits raises the kernel's limits to fit the existing machines and one more.
func (h *Host) RaiseLimits() error {
	machines, _ := os.ReadDir(h.Home.Machines()) // The directory is created with the first machine.
	changed, err := preflight.RaiseLimits(h.Home.Host(), len(machines)+1)
	if len(changed) > 0 {
		slog.Info("raised the host's limits", "changed", changed)
	}
	return err
}

func (h *Host) routerSandbox(clusterID string) sandbox.Sandbox {
	return sandbox.Sandbox{Dir: filepath.Join(h.Home.Routers(), clusterID)}
}

func (h *Host) router(clusterID string, nodes netip.Prefix, state sandbox.State) router.Router {
	return router.Router{
		ServiceID: h.ServiceID, ClusterID: clusterID, NetNS: state.NetNS(), Network: h.Network, Block: nodes, DNSPort: h.DNSPort,
	}
}

// RouterProgram is the one program in a router.
const RouterProgram = "router"

// Balancing returns the interface through which a cluster's router is configured.
func (h *Host) Balancing(clusterID string) dataplane.Control {
	return dataplane.Dir(h.routerSandbox(clusterID).Dir)
}

// RouterLogs reads the log of a router's program, which reports its health checks.
func (h *Host) RouterLogs(ctx context.Context, w io.Writer, clusterID string, lines int, follow bool) error {
	return supervise.Tail(ctx, w, h.routerSandbox(clusterID).LogDir(), RouterProgram, lines, follow)
}

// EnsureRouter creates or repairs a cluster's router.
func (h *Host) EnsureRouter(ctx context.Context, clusterID string, nodes netip.Prefix) error {
	state, err := h.routerSandbox(clusterID).Ensure(ctx, sandbox.Spec{
		Name: "wetdock-" + h.ServiceID + "-router-" + clusterID, Init: h.Artifacts.SelfPath(), Kind: sandbox.Network,
		Programs: []supervise.Program{{
			Name: RouterProgram, Path: h.Artifacts.SelfPath(), Args: []string{"internal", "router", h.routerSandbox(clusterID).Dir},
		}},
	})
	if err != nil {
		return err
	}
	return h.router(clusterID, nodes, state).Ensure(ctx)
}

// StopRouter stops a cluster's router, and keeps its configuration.
func (h *Host) StopRouter(ctx context.Context, clusterID string, nodes netip.Prefix) error {
	return errors.Join(router.Unlink(h.ServiceID, nodes), h.routerSandbox(clusterID).Stop(ctx, stopGrace))
}

// Remove deletes a cluster's router and loaded images.
func (h *Host) Remove(ctx context.Context, clusterID string, nodes netip.Prefix) error {
	if nodes.IsValid() {
		if err := router.Unlink(h.ServiceID, nodes); err != nil {
			return err
		}
	}
	return errors.Join(h.routerSandbox(clusterID).Remove(ctx), os.RemoveAll(filepath.Join(h.Home.Images(), clusterID)))
}
