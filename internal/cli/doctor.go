package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
)

func (a *App) doctorCommand() *cobra.Command {
	var t target
	var bundle string
	cmd := &cobra.Command{
		Use:   "doctor [TYPE/NAME]...",
		Short: "Say what is wrong in a namespace or a cluster, and why",
		Long: `Judge once what "wetdock wait" would wait for, and name the root cause of each fault.
With -n it looks at that namespace, its nodes and DNS. Without, it also checks all nodes, tunnels, webhooks and aggregated APIs.
It exits with 0 if all is ready, 1 if something is blocked, 2 if it could not check, and 3 if things are still progressing.`,
		Example: `  wetdock doctor -A
  wetdock doctor -n shop service/web
  wetdock doctor --bundle`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("bundle") {
				return a.doctorBundle(cmd.Context(), &t, bundle, args)
			}
			return couldNotCheck(cmd.Context(), a.doctor(cmd.Context(), &t, args))
		},
	}
	t.addTo(cmd)
	cmd.Flags().StringVar(&bundle, "bundle", "", "write the findings, with the project's logs and status and without secrets, to a `FILE`")
	cmd.Flag("bundle").NoOptDefVal = datedBundle
	return cmd
}

func (a *App) doctor(ctx context.Context, t *target, args []string) error {
	report, err := a.examine(ctx, t, args)
	if err != nil {
		return err
	}
	return a.conclude(t, report, time.Time{})
}

func (a *App) examine(ctx context.Context, t *target, args []string) (report diagnose.Report, err error) {
	names, err := objectNames(args)
	if err != nil {
		return report, err
	}
	if err := t.check(); err != nil {
		return report, err
	}
	if t.all && len(names) > 0 {
		return report, usagef("a name needs its namespace; use -n instead of -A")
	}
	s, err := a.openTarget(t, live.Options{Once: true, Wide: t.all})
	if err != nil {
		return report, err
	}
	defer s.Close()
	if err := s.name(ctx, names); err != nil {
		return report, err
	}
	s.judge.Scope.Survey = len(names) == 0
	s.judge.Scope.Cluster = len(names) == 0 && (t.all || t.overrides.Context.Namespace == "")
	report, err = s.Look(ctx, s.judge)
	if err != nil {
		return report, a.withServiceView(ctx, s, err)
	}
	if s.judge.Scope.Cluster {
		a.addServiceView(ctx, s, &report)
	}
	return report, nil
}

// conclude prints the result, and turns its verdict into the exit code.
func (a *App) conclude(t *target, report diagnose.Report, started time.Time) error {
	if err := a.printReport(t, report, started); err != nil {
		return err
	}
	switch {
	case report.Verdict == diagnose.Ready:
		return nil
	case report.Verdict == diagnose.Blocked:
		return &exitError{code: exitFailed}
	case report.Undecidable:
		return &exitError{code: exitUsage}
	}
	return &exitError{code: exitTimeout}
}
