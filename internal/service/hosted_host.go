package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/loaded"
	"github.com/wetdock/wetdock/internal/router/balance"
)

var errNoLocalMachines = errors.New("this service runs on Kubernetes and has no host of its own for local machines; ask for none (--nodes 0), and add nodes with wetdock node join")

// routers run elsewhere, and follow the records by themselves.
type routers interface {
	Balancing(clusterID string) balance.Dir
	RouterLogs(ctx context.Context, w io.Writer, clusterID string, lines int, follow bool) error
}

// noMachines is an installation's cluster.Host and endpoint.Host.
type noMachines struct {
	routers
	images *loaded.Archives
}

// Routed is empty, since no cluster's ranges are routed in the host cluster.
func (*noMachines) Routed() ([]netip.Prefix, error) { return nil, nil }

func (*noMachines) Check(_ context.Context, _ v1.LocalMachines, more int) ([]string, error) {
	if more > 0 {
		return nil, fmt.Errorf("spec.nodes: %w", errNoLocalMachines)
	}
	return nil, nil
}

func (*noMachines) EnsureRouter(context.Context, string, netip.Prefix) error {
	return errNoLocalMachines
}

func (*noMachines) StopRouter(context.Context, string, netip.Prefix) error { return nil }

func (h *noMachines) Remove(ctx context.Context, clusterID string, _ netip.Prefix) error {
	return h.images.RemoveCluster(ctx, clusterID)
}

func (*noMachines) Logs(context.Context, io.Writer, string, string, int, bool) error {
	return errNoLocalMachines
}
