package member

import (
	"context"
	"log/slog"
	"time"

	"github.com/wetdock/wetdock/internal/linux/supervise"
	"github.com/wetdock/wetdock/internal/plane"
)

// A shift lasts from the start of a member's programs until all have ended, in reverse order. A nil one runs nothing.
type shift struct {
	supervisor *supervise.Supervisor
	programs   []supervise.Program
	stop       context.CancelFunc
	stopped    bool
	done       chan struct{} // closed when the supervisor has returned
}

func startShift() *shift {
	ctx, stop := context.WithCancel(context.Background())
	s := &shift{supervisor: supervise.New(logDir, nil), stop: stop, done: make(chan struct{})}
	s.supervisor.Died = func(p supervise.Status) {
		slog.Warn("a program has ended", "program", p.Name, "how", p.LastExit, "output", p.LastOutput)
	}
	go func() {
		defer close(s.done)
		_ = s.supervisor.Run(ctx) // It has no way to fail.
	}()
	return s
}

func (s *shift) set(programs []supervise.Program) {
	s.programs = programs
	s.supervisor.Set(programs)
}

// end does not wait. The channel is closed once the programs have ended.
func (s *shift) end() <-chan struct{} {
	if s == nil {
		done := make(chan struct{})
		close(done)
		return done
	}
	s.stopped = true
	s.stop()
	return s.done
}

// isEnding holds from the call of end on, even once the programs have ended.
func (s *shift) isEnding() bool { return s != nil && s.stopped }

func (s *shift) hasEnded() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

func (s *shift) statuses() []supervise.Status {
	if s == nil {
		return nil
	}
	return s.supervisor.Status()
}

func (s *shift) running(now time.Time) (have plane.Running) {
	if s != nil {
		have = plane.Running{Programs: s.programs, Statuses: s.statuses()}
		have.Serving, have.ServingFor = plane.ReadServing(plane.ServingFile, now)
	}
	return have
}
