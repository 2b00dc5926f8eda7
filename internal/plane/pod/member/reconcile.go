package member

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/wetdock/wetdock/internal/artifacts/binaries"
	"github.com/wetdock/wetdock/internal/base/atomicfile"
	"github.com/wetdock/wetdock/internal/linux/disk"
	"github.com/wetdock/wetdock/internal/plane"
)

// state is a member's progress toward its desired state.
type state struct {
	active       *accepted // the latest desired state whose binaries are all present
	missing      []binaries.File
	serial       int64 // of the latest desired state that was applied
	failure      string
	hadData      bool
	settled      bool // nothing is left to do for active, as long as hadData holds
	shuttingDown bool
	supervision  *supervision // nil while nothing runs
}

// reconcile takes one step toward the desired state, and returns how long to wait before the next.
func (m *member) reconcile() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	failure := ""
	if err := m.step(); err != nil {
		failure = err.Error()
	}
	if failure != m.failure && failure != "" {
		slog.Error("cannot apply the desired state", "error", failure)
	}
	m.failure = failure
	if m.settled || failure != "" || len(m.missing) > 0 {
		return time.Second
	}
	return 50 * time.Millisecond
}

func (m *member) step() (err error) {
	desired := m.desired.Load()
	hasData := exists(etcdLog)
	if m.shuttingDown || m.settled && m.active == desired && m.hadData == hasData {
		return nil
	}
	m.settled = false
	m.hadData = hasData
	m.missing = nil
	if err := link(gateTarget(desired.Role), etcdGate); err != nil {
		return err
	}
	if desired.Role != Idle && m.active != desired {
		m.missing, err = m.binaries.provide(binariesOf(desired.own.Programs))
		if err != nil {
			return err
		}
	}
	if len(m.missing) == 0 {
		m.active = desired
	}
	if m.supervision.stopRequested() && m.supervision.hasStopped() {
		m.supervision = nil
	}
	if m.active == nil || m.supervision.stopRequested() {
		return nil
	}
	now := time.Now()
	want, err := decide(m.active.DesiredState, m.active.own, m.supervision.running(now), hasData, now)
	if err != nil {
		return err
	}
	if len(want.Programs) == 0 && m.supervision != nil {
		m.supervision.stop()
		return nil
	}
	if len(want.Programs) > 0 {
		if err := m.run(want); err != nil {
			return err
		}
	}
	m.serial = m.active.Serial
	m.settled = !plane.Replacing(m.supervision.statuses())
	if m.settled && m.active == desired && len(want.Programs) > 0 {
		m.binaries.prune(binariesOf(desired.own.Programs))
	}
	return nil
}

func (m *member) run(d plane.Description) error {
	for name, content := range d.Files {
		if err := atomicfile.WriteDerived(filepath.Join(plane.FilesDir, name), content, 0o600); err != nil {
			return err
		}
	}
	if m.supervision == nil {
		// Programs wait for these files, which an earlier supervisor or container may have left behind.
		if err := errors.Join(os.RemoveAll(plane.EtcdSocket), os.RemoveAll(plane.ServingFile)); err != nil {
			return err
		}
		m.supervision = startSupervision()
	}
	m.supervision.set(d.Programs)
	return nil
}

// shutDown stops the programs permanently. The channel is closed once they have exited.
func (m *member) shutDown() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.shuttingDown = true
	return m.supervision.stop()
}

func (m *member) report() Report {
	free, _ := disk.Free(plane.DataDir) // A volume that cannot be queried counts as full.
	r := Report{HasData: exists(etcdLog), Staged: data.IsStaged(), Free: free, Ready: m.ready()}
	m.mu.Lock()
	defer m.mu.Unlock()
	r.Accepted, r.Serial = m.desired.Load().Serial, m.serial
	r.Missing = m.missing
	r.Error = m.failure
	if m.supervision != nil {
		r.Running, r.Programs = m.supervision.programs, m.supervision.statuses()
	}
	return r
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
