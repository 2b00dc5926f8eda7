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

// state is how far a member has come with its orders.
type state struct {
	active  *accepted // the latest whose programs are all there
	missing []binaries.File
	serial  int64 // of the latest that was carried out
	failure string
	hadData bool
	settled bool // nothing is left to do for active, as long as hadData holds
	retired bool
	shift   *shift // nil while nothing runs
}

// converge takes one step toward the order, and says when the next is due.
func (m *member) converge() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	failure := ""
	if err := m.step(); err != nil {
		failure = err.Error()
	}
	if failure != m.failure && failure != "" {
		slog.Error("cannot carry out the order", "error", failure)
	}
	if m.failure = failure; m.settled || failure != "" || len(m.missing) > 0 {
		return time.Second
	}
	return 50 * time.Millisecond
}

func (m *member) step() (err error) {
	order, hasData := m.order.Load(), exists(etcdLog)
	if m.retired || m.settled && m.active == order && m.hadData == hasData {
		return nil
	}
	m.settled, m.hadData, m.missing = false, hasData, nil
	if err := link(gateTarget(order.Role), etcdGate); err != nil {
		return err
	}
	if order.Role != Idle && m.active != order {
		if m.missing, err = m.programs.provide(filesOf(order.own.Programs)); err != nil {
			return err
		}
	}
	if len(m.missing) == 0 {
		m.active = order
	}
	if m.shift.isEnding() && m.shift.hasEnded() {
		m.shift = nil
	}
	if m.active == nil || m.shift.isEnding() {
		return nil
	}
	now := time.Now()
	want, err := decide(m.active.Order, m.active.own, m.shift.running(now), hasData, now)
	if err != nil {
		return err
	}
	if len(want.Programs) == 0 && m.shift != nil {
		m.shift.end()
		return nil
	}
	if len(want.Programs) > 0 {
		if err := m.run(want); err != nil {
			return err
		}
	}
	m.serial, m.settled = m.active.Serial, !plane.Replacing(m.shift.statuses())
	if m.settled && m.active == order && len(want.Programs) > 0 {
		m.programs.prune(filesOf(order.own.Programs))
	}
	return nil
}

func (m *member) run(d plane.Description) error {
	for name, content := range d.Files {
		if err := atomicfile.WriteDerived(filepath.Join(plane.FilesDir, name), content, 0o600); err != nil {
			return err
		}
	}
	if m.shift == nil {
		// Programs wait for these, which those of an earlier shift or container have left behind.
		if err := errors.Join(os.RemoveAll(plane.EtcdSocket), os.RemoveAll(plane.ServingFile)); err != nil {
			return err
		}
		m.shift = startShift()
	}
	m.shift.set(d.Programs)
	return nil
}

// retire ends the programs for good. The channel is closed once they have ended.
func (m *member) retire() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.retired = true
	return m.shift.end()
}

func (m *member) report() Report {
	free, _ := disk.Free(plane.DataDir) // A volume that cannot tell has no room to count on.
	r := Report{HasData: exists(etcdLog), Staged: data.IsStaged(), Free: free, Ready: m.ready()}
	m.mu.Lock()
	defer m.mu.Unlock()
	r.Ordered, r.Serial, r.Missing, r.Error = m.order.Load().Serial, m.serial, m.missing, m.failure
	if m.shift != nil {
		r.Running, r.Programs = m.shift.programs, m.shift.statuses()
	}
	return r
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
