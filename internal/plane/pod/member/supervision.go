package member

import (
	"context"
	"log/slog"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
)

// A supervision lasts from the start of a member's programs until all have stopped, in reverse order. A nil one runs nothing.
type supervision struct {
	supervisor *supervise.Supervisor
	programs   []supervise.Program
	cancel     context.CancelFunc
	stopped    bool
	done       chan struct{} // closed when the supervisor has returned
}

func startSupervision() *supervision {
	ctx, stop := context.WithCancel(context.Background())
	s := &supervision{supervisor: supervise.New(logDir, nil), cancel: stop, done: make(chan struct{})}
	s.supervisor.Died = func(p supervise.Status) {
		slog.Warn("a program has exited", "program", p.Name, "how", p.LastExit, "output", p.LastOutput)
	}
	go func() {
		defer close(s.done)
		_ = s.supervisor.Run(ctx) // It never fails.
	}()
	return s
}

func (s *supervision) set(programs []supervise.Program) {
	s.programs = programs
	s.supervisor.Set(programs)
}

// stop begins to stop the programs, and does not wait. The channel is closed once they have exited.
func (s *supervision) stop() <-chan struct{} {
	if s == nil {
		done := make(chan struct{})
		close(done)
		return done
	}
	s.stopped = true
	s.cancel()
	return s.done
}

// stopRequested reports whether stop was called, even if the programs have already exited.
func (s *supervision) stopRequested() bool { return s != nil && s.stopped }

func (s *supervision) hasStopped() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *supervision) statuses() []supervise.Status {
	if s == nil {
		return nil
	}
	return s.supervisor.Status()
}

func (s *supervision) running(now time.Time) (have plane.Running) {
	if s != nil {
		have = plane.Running{Programs: s.programs, Statuses: s.statuses()}
		have.Serving, have.ServingFor = plane.ReadServing(plane.ServingFile, now)
	}
	return have
}
