package service

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/base/pause"
	"github.com/wetdock/wetdock/internal/kube/fairqueue"
	"github.com/wetdock/wetdock/internal/linux/cgroup"
	"github.com/wetdock/wetdock/internal/linux/sandbox"
	"github.com/wetdock/wetdock/internal/plane/cpushare"
)

const (
	// workersForOneCluster leaves most of the machine controller's workers to the machines of others.
	workersForOneCluster = 8
	chargeEvery          = 250 * time.Millisecond
	findPlanesEvery      = 2 * time.Second
)

// fairly keeps a cluster with many machines and a slow API server from holding up the others' machines.
func fairly(machines reconcile.Reconciler) reconcile.Reconciler {
	return fairqueue.Workers(workersForOneCluster, func(req reconcile.Request) string {
		cluster, _, _ := strings.Cut(req.Name, ".")
		return req.Namespace + "/" + cluster
	}, machines)
}

// meter follows one control plane's processor time.
type meter struct {
	group    cgroup.Group
	account  cpushare.Account
	used     time.Duration
	read     time.Time
	yielding bool
}

// rationProcessors makes each cluster's control plane give way while it takes more than its share. Equal weights share
// the time fairly, but let a neighbour's every wake-up wait for a slice. It runs in the front door, which outlives the service.
func rationProcessors(ctx context.Context, h home.Home, managementID string) {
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
		_ = m.group.SetYielding(false) // Or else the next front door does it.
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
			if group.SetYielding(false) == nil {
				meters[id] = &meter{group: group}
			}
		}
	}
	return meters
}

func (m *meter) charge() {
	used, err := m.group.ProcessorTime()
	if err != nil {
		m.read = time.Time{} // It has stopped.
		return
	}
	now := time.Now()
	overdrawn := !m.read.IsZero() && m.account.Charge(max(used-m.used, 0), now.Sub(m.read), runtime.NumCPU())
	m.used, m.read = used, now
	if overdrawn != m.yielding && m.group.SetYielding(overdrawn) == nil {
		m.yielding = overdrawn
		slog.Debug("a control plane's priority changes", "cgroup", m.group.Name, "yielding", overdrawn)
	}
}
