package local

import (
	"context"
	"errors"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/loadbalancer/dataplane"
	"github.com/wetdock/wetdock/internal/network/router"
)

// stopGrace is the time that a router's program gets to stop.
const stopGrace = 20 * time.Second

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
	return errors.Join(h.unlinkRouter(nodes), h.routerSandbox(clusterID).Stop(ctx, stopGrace))
}

func (h *Host) unlinkRouter(nodes netip.Prefix) error {
	if !nodes.IsValid() {
		return nil // A cluster without a node range has never had a router.
	}
	return router.Unlink(h.ServiceID, nodes)
}

// Remove deletes a cluster's router and loaded images.
func (h *Host) Remove(ctx context.Context, clusterID string, nodes netip.Prefix) error {
	if err := h.unlinkRouter(nodes); err != nil {
		return err
	}
	return errors.Join(h.routerSandbox(clusterID).Remove(ctx), os.RemoveAll(filepath.Join(h.Home.Images(), clusterID)))
}
