package cpushare

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
)

const (
	chargeInterval     = 250 * time.Millisecond
	findPlanesInterval = 2 * time.Second
)

// meter tracks one control plane's CPU time.
type meter struct {
	group   cgroup.Group
	account Account
	used    time.Duration
	readAt  time.Time
	idle    bool
}

// Enforce lowers the priority of each control plane while it uses more than its share. Equal weights would share
// the time fairly, but delay every wake-up of a neighbour by a time slice. It runs in the front door, which outlives the service.
func Enforce(ctx context.Context, h home.Home, managementID string) {
	var meters map[string]*meter
	for found := (time.Time{}); pause.For(ctx, chargeInterval); {
		if time.Since(found) > findPlanesInterval {
			meters = findPlanes(h, managementID, meters)
			found = time.Now()
		}
		for _, m := range meters {
			m.charge()
		}
	}
	for _, m := range meters {
		_ = m.group.SetIdle(false) // Otherwise the next front door does it.
	}
}

func findPlanes(h home.Home, managementID string, known map[string]*meter) map[string]*meter {
	meters := map[string]*meter{}
	planes, _ := os.ReadDir(h.Planes()) // There are none at first.
	for _, entry := range planes {
		id := entry.Name()
		if m := known[id]; m != nil && !m.readAt.IsZero() {
			meters[id] = m
		} else if group, runs := (sandbox.Sandbox{Dir: filepath.Join(h.Planes(), id)}).Cgroup(); runs && id != managementID {
			// An older kernel lacks cpu.idle, so only the weights apply.
			if group.SetIdle(false) == nil {
				meters[id] = &meter{group: group}
			}
		}
	}
	return meters
}

func (m *meter) charge() {
	used, err := m.group.CPUTime()
	if err != nil {
		m.readAt = time.Time{} // The plane has stopped.
		return
	}
	now := time.Now()
	overdrawn := !m.readAt.IsZero() && m.account.Charge(max(used-m.used, 0), now.Sub(m.readAt), runtime.NumCPU())
	m.used, m.readAt = used, now
	if overdrawn != m.idle && m.group.SetIdle(overdrawn) == nil {
		m.idle = overdrawn
		slog.Debug("a control plane's priority changes", "cgroup", m.group.Name, "idle", overdrawn)
	}
}
