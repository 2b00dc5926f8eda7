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

// waitWithCommand runs a command, prints causes while it runs, and then waits for the objects that it has changed.
func waitWithCommand(ctx context.Context, a *app.App, o *waitOptions) error {
	cmd := exec.Command(o.command[0], o.command[1:]...)
	if cmd.Err != nil {
		return cmd.Err
	}
	cmd.Stdin = a.Stdin
	cmd.Stdout = a.Stdout
	cmd.Stderr = a.Stderr
	if o.output.JSON() {
		cmd.Stdout = a.Stderr // Standard output must contain only the JSON result.
	}
	s, err := openWithBaseline(ctx, a, o)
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

	// The command uses the terminal, so the live tree starts only after the command exits.
	p := newWaitDisplay(a.Report, s.evaluator.Started, false)
	p.suspicionDelay = time.Second // Tools apply a Service a moment before its Deployment.
	report, err := s.Follow(running, s.evaluator, live.Follower{Lost: p.showRetry, See: func(r diagnose.Report) bool {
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
		return printResult(a, &o.target, report, p.started)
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

// openWithBaseline connects, and records the objects that exist before the command runs.
// Tools deploy to the namespaces in their own files, so without -n it watches all namespaces if the user is allowed to.
func openWithBaseline(ctx context.Context, a *app.App, o *waitOptions) (*session, error) {
	for wide := o.all || o.overrides.Context.Namespace == ""; ; wide = false {
		s, err := openTarget(a, &o.target, live.Options{Wide: wide})
		if err != nil {
			return nil, err
		}
		var baseline live.Baseline
		scope := &s.evaluator.Scope
		scope.Selector = o.labels()
		scope.Hooks = true
		scope.Skip = baseline.Record
		report, err := s.Diagnose(ctx, s.evaluator)
		if err == nil && !report.Undecidable {
			scope.Skip = baseline.Unchanged
			s.evaluator.Started = time.Now()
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
	code := 0
	started := s.evaluator.Started
	if exit, ok := errors.AsType[*exec.ExitError](failure); ok {
		code = max(exit.ExitCode(), clierr.ExitFailed)
	} else if failure != nil {
		return failure
	}
	// A failed hook explains why Helm failed. After a success, hooks are not waited for.
	s.evaluator.Scope.Hooks = code != 0
	s.CatchUp()
	report, err := s.Diagnose(ctx, s.evaluator)
	switch {
	case err != nil && code == 0:
		return err
	case err != nil:
		a.Report.Warn(err.Error())
		return &clierr.ExitError{Code: code}
	case report.Empty:
		report = diagnose.Unchanged()
	case code == 0:
		return awaitResult(ctx, a, o, s, newWaitDisplay(a.Report, started, true))
	}
	if err := printReport(a, &o.target, report, started); err != nil || code == 0 {
		return err
	}
	a.Report.Linef("wetdock: %s failed: %v", o.command[0], failure)
	return &clierr.ExitError{Code: code}
}
