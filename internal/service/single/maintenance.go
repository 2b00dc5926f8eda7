package single

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/cluster/etcdquota"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane/capacity"
)

// keepBaseRunning restarts the front door or the management API if a whole sandbox was killed. It depends on neither.
func (s *single) keepBaseRunning(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if _, err := s.ensureBase(ctx); err != nil && ctx.Err() == nil {
			slog.Error("cannot keep the front door and the management API running", "error", err)
		}
	}, 2*time.Second)
	return nil
}

func (s *single) ensureFrontDoor(ctx context.Context) ([]supervise.Status, error) {
	state, err := sandbox.Sandbox{Dir: s.home.FrontDoor()}.Ensure(ctx, sandbox.Spec{
		Name: sandbox.Prefix(s.ID) + "frontdoor", Init: s.artifacts.SelfPath(), Kind: sandbox.Host,
		Programs: []supervise.Program{{
			Name: "frontdoor", Path: s.artifacts.SelfPath(), Args: []string{"internal", "frontdoor", string(s.home)},
			Revision: fmt.Sprint(s.Listeners()),
		}},
	})
	return state.Programs, err
}

// defragmentManagement starts before the management API serves, since that may not serve while its etcd is full.
func (s *single) defragmentManagement(ctx context.Context) {
	for pause.For(ctx, etcdquota.DefragmentManagement(ctx, s.runner, s.ID)) {
	}
}

func (s *single) maintainDiskReserve(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(context.Context) {
		if err := errors.Join(disk.EnsureReserve(s.home.Host()), capacity.PreallocateEtcds(s.home, s.ID)); err != nil {
			slog.Warn("cannot keep some of the disk in reserve", "error", err)
		}
	}, time.Second)
	return nil
}
