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
	chargeEvery     = 250 * time.Millisecond
	findPlanesEvery = 2 * time.Second
)

// meter follows one control plane's CPU time.
type meter struct {
	group    cgroup.Group
	account  Account
	used     time.Duration
	read     time.Time
	yielding bool
}

// Enforce lowers the priority of each control plane while it uses more than its share. Equal weights would share
// the time fairly, but delay every wake-up of a neighbour by a time slice. It runs in the front door, which outlives the service.
func Enforce(ctx context.Context, h home.Home, managementID string) {
	var meters map[string]*meter
	for found := (time.Time{}); pause.For(ctx, chargeEvery); {
		if time.Since(found) > findPlanesEvery {
			meters, found = findPlanes(h, managementID, meters), time.Now()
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
		if m := known[id]; m != nil && !m.read.IsZero() {
			meters[id] = m
		} else if group, runs := (sandbox.Sandbox{Dir: filepath.Join(h.Planes(), id)}).Cgroup(); runs && id != managementID {
			// With an older kernel, the weights are all there is.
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
		m.read = time.Time{} // It has stopped.
		return
	}
	now := time.Now()
	overdrawn := !m.read.IsZero() && m.account.Charge(max(used-m.used, 0), now.Sub(m.read), runtime.NumCPU())
	m.used, m.read = used, now
	if overdrawn != m.yielding && m.group.SetIdle(overdrawn) == nil {
		m.yielding = overdrawn
		slog.Debug("a control plane's priority changes", "cgroup", m.group.Name, "yielding", overdrawn)
	}
}
