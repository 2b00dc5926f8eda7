package doctorcmd

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"time"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
)

// waitAround runs a command, tells of causes while that runs, and then waits for what it has changed.
func waitAround(ctx context.Context, a *app.App, o *waitOptions) error {
	cmd := exec.Command(o.command[0], o.command[1:]...)
	if cmd.Err != nil {
		return cmd.Err
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = a.Stdin, a.Stdout, a.Stderr
	if o.output.JSON() {
		cmd.Stdout = a.Stderr // Standard output is for the one JSON object.
	}
	s, err := openChanges(ctx, a, o)
	if err != nil {
		return fmt.Errorf("%w\nThe command was not run", err)
	}
	defer s.Close()
	interrupt, err := startInterruptible(cmd)
	if err != nil {
		return err
	}
	running, ended := context.WithCancel(ctx)
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		ended()
	}()

	// The command has the terminal, so there is no live tree until it ends.
	p := newWaitDisplay(a.Report, s.judge.Started, false)
	p.hesitation = time.Second // Tools apply a Service a moment before its Deployment.
	report, err := s.Follow(running, s.judge, live.Follower{Lost: p.lost, See: func(r diagnose.Report) bool {
		if !r.Empty {
			p.showCauses(r, time.Now())
		}
		return o.failFast && !r.Empty && r.Verdict == diagnose.Blocked
	}})
	switch {
	case err == nil:
		a.Report.Linef("wetdock: interrupting %s, and waiting for it to end", o.command[0])
		interrupt(false)
		<-exited
		return conclude(a, &o.target, report, p.started)
	case ctx.Err() != nil:
		interrupt(true)
		<-exited
		return ctx.Err()
	case running.Err() == nil:
		a.Report.Warn(err.Error())
	}
	select {
	case err = <-exited:
	case <-ctx.Done():
		interrupt(true)
		<-exited
		return ctx.Err()
	}
	return afterCommand(ctx, a, o, s, err)
}

// openChanges connects, and notes what is there before the command runs.
// Tools deploy where their own files say, so without -n it looks in all namespaces if it may.
func openChanges(ctx context.Context, a *app.App, o *waitOptions) (*session, error) {
	for wide := o.all || o.overrides.Context.Namespace == ""; ; wide = false {
		s, err := openTarget(a, &o.target, live.Options{Wide: wide})
		if err != nil {
			return nil, err
		}
		var baseline live.Baseline
		scope := &s.judge.Scope
		scope.Selector, scope.Hooks, scope.Skip = o.labels(), true, baseline.Record
		report, err := s.Look(ctx, s.judge)
		if err == nil && !report.Undecidable {
			scope.Skip, s.judge.Started = baseline.Unchanged, time.Now()
			return s, nil
		}
		s.Close()
		switch {
		case err != nil:
			return nil, err
		case !wide || o.all:
			return nil, errors.New("you lack the right to list workloads and Services there; give a namespace with -n")
		}
	}
}

func afterCommand(ctx context.Context, a *app.App, o *waitOptions, s *session, failure error) error {
	code, started := 0, s.judge.Started
	if exit, ok := errors.AsType[*exec.ExitError](failure); ok {
		code = max(exit.ExitCode(), clierr.ExitFailed)
	} else if failure != nil {
		return failure
	}
	// A hook that failed is why Helm did. Otherwise hooks are not waited for.
	s.judge.Scope.Hooks = code != 0
	s.CatchUp()
	report, err := s.Look(ctx, s.judge)
	switch {
	case err != nil && code == 0:
		return err
	case err != nil:
		a.Report.Warn(err.Error())
		return &clierr.ExitError{Code: code}
	case report.Empty:
		report = diagnose.Unchanged()
	case code == 0:
		return awaitVerdict(ctx, a, o, s, newWaitDisplay(a.Report, started, true))
	}
	if err := printReport(a, &o.target, report, started); err != nil || code == 0 {
		return err
	}
	a.Report.Linef("wetdock: %s failed: %v", o.command[0], failure)
	return &clierr.ExitError{Code: code}
}
