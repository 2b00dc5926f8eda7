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

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/artifacts"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/linux/preflight"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
	"github.com/wetdock/wetdock/internal/plane/capacity"
	"github.com/wetdock/wetdock/internal/volume/ondisk"
)

// MinFreeDisk is the free disk space that a new service needs for its binaries, its management API, a first cluster and the reserve.
const MinFreeDisk = 2560 << 20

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

// FrontDoor returns the address at which local machines reach the service.
func (h *Host) FrontDoor() string {
	return netip.AddrPortFrom(ipam.HostAddress(h.Network), h.FrontDoorPort).String()
}

func (h *Host) machineSandbox(id string) sandbox.Sandbox {
	return sandbox.Sandbox{Dir: filepath.Join(h.Home.Machines(), id)}
}

// MachineDirs returns the directory that holds the machines and their volumes.
func (h *Host) MachineDirs() ondisk.Machines { return ondisk.Machines(h.Home.Machines()) }

// Logs reads a machine's logs from the host, which works even while its tunnel is down.
func (h *Host) Logs(ctx context.Context, w io.Writer, id, program string, lines int, follow bool) error {
	dir := h.machineSandbox(id).LogDir()
	if program != AgentProgram {
		dir = filepath.Join(h.machineSandbox(id).Root(), agentDir.Logs())
	}
	return supervise.Tail(ctx, w, dir, program, lines, follow)
}
