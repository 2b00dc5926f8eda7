// Package doctorcmd implements wetdock doctor and wetdock wait, which diagnose the workloads of any cluster.
package doctorcmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/diagnose"
	"github.com/wetdock/wetdock/internal/diagnose/live"
)

// NewDoctor returns the doctor command.
func NewDoctor(a *app.App) *cobra.Command {
	var t target
	var bundle string
	cmd := &cobra.Command{
		Use:   "doctor [TYPE/NAME]...",
		Short: "Report what is wrong in a namespace or a cluster, and why",
		Long: `Check once what "wetdock wait" would wait for, and name the root cause of each failure.
With -n it checks that namespace, its nodes and DNS. Without, it also checks all nodes, tunnels, webhooks and aggregated APIs.
It exits with 0 if all is ready, 1 if something is blocked, 2 if it could not check, and 3 if things are still progressing.`,
		Example: `  wetdock doctor -A
  wetdock doctor -n shop service/web
  wetdock doctor --bundle`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if cmd.Flags().Changed("bundle") {
				return doctorBundle(cmd.Context(), a, &t, bundle, args)
			}
			return markUnchecked(cmd.Context(), doctor(cmd.Context(), a, &t, args))
		},
	}
	t.addTo(cmd)
	cmd.Flags().StringVar(&bundle, "bundle", "", "write the findings, with the project's logs and status and without secrets, to a `FILE`")
	cmd.Flag("bundle").NoOptDefVal = datedBundle
	return cmd
}

func doctor(ctx context.Context, a *app.App, t *target, args []string) error {
	report, err := diagnoseOnce(ctx, a, t, args)
	if err != nil {
		return err
	}
	return printResult(a, t, report, time.Time{})
}

func diagnoseOnce(ctx context.Context, a *app.App, t *target, args []string) (report diagnose.Report, err error) {
	names, err := objectNames(args)
	if err != nil {
		return report, err
	}
	if err := t.check(); err != nil {
		return report, err
	}
	if t.all && len(names) > 0 {
		return report, clierr.Usagef("a name needs its namespace; use -n instead of -A")
	}
	s, err := openTarget(a, t, live.Options{Once: true, Wide: t.all})
	if err != nil {
		return report, err
	}
	defer s.Close()
	if err := s.addObjects(ctx, names); err != nil {
		return report, err
	}
	s.evaluator.Scope.Survey = len(names) == 0
	s.evaluator.Scope.Cluster = len(names) == 0 && (t.all || t.overrides.Context.Namespace == "")
	report, err = s.Diagnose(ctx, s.evaluator)
	if err != nil {
		return report, withServiceFinding(ctx, a, s, err)
	}
	if s.evaluator.Scope.Cluster {
		addServiceFinding(ctx, a, s, &report)
	}
	return report, nil
}

// printResult prints the result, and turns its verdict into the exit code.
func printResult(a *app.App, t *target, report diagnose.Report, started time.Time) error {
	if err := printReport(a, t, report, started); err != nil {
		return err
	}
	switch {
	case report.Verdict == diagnose.Ready:
		return nil
	case report.Verdict == diagnose.Blocked:
		return &clierr.ExitError{Code: clierr.ExitFailed}
	case report.Undecidable:
		return &clierr.ExitError{Code: clierr.ExitUsage}
	}
	return &clierr.ExitError{Code: clierr.ExitTimeout}
}
