package hosted

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/loadbalancer/edgepods"
)

var errNoLocalMachines = errors.New("this service runs on Kubernetes and has no host of its own for local machines; " +
	"ask for none (--nodes 0), and add nodes with wetdock node join")

// noMachines is an installation's service.Host.
type noMachines struct {
	*edgepods.Manager
	store storage
}

// Routed is empty, since no cluster's ranges are routed in the host cluster.
func (*noMachines) Routed() ([]netip.Prefix, error) { return nil, nil }

func (*noMachines) Check(_ context.Context, _ v1.LocalMachines, more int) ([]string, error) {
	if more > 0 {
		return nil, fmt.Errorf("spec.nodes: %w", errNoLocalMachines)
	}
	return nil, nil
}

func (h *noMachines) Remove(ctx context.Context, clusterID string, _ netip.Prefix) error {
	h.store.dropImages(ctx, clusterID)
	return h.Manager.Remove(ctx, clusterID)
}

func (*noMachines) Logs(context.Context, io.Writer, string, string, int, bool) error {
	return errNoLocalMachines
}

// CheckEtcdGrowth never refuses, since each etcd has its own volume.
func (*noMachines) CheckEtcdGrowth(string) error { return nil }
