package clustercmd

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func newUpgradeCommand(a *app.App) *cobra.Command {
	request := userapi.OperationRequest{Type: string(v1.OperationUpgrade)}
	var wait cliflag.Wait
	cmd := &cobra.Command{
		Use:   "upgrade NAME",
		Short: "Upgrade a cluster's Kubernetes",
		Long: `Check a cluster, back it up, and upgrade its control plane and then one node at a time, minor by minor.
It halts if something that was healthy no longer is, and resumes automatically once that is fixed.

--ignore skips a safeguard, also for an upgrade that is halted:
  removed-apis         upgrade although APIs that the target removes are in use
  disruption-budgets   delete the pods whose eviction a PodDisruptionBudget refuses
  regressions          continue although something is no longer healthy
  backup               make no backup first`,
		Example: `  wetdock cluster upgrade dev --version 1.34 --dry-run
  wetdock cluster upgrade dev --version 1.34`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Version = strings.ToLower(request.Version)
			if request.Version == "" && len(request.Ignore) == 0 {
				return clierr.Usagef("--version is missing; %s lists them", a.CommandLine("cluster versions"))
			}
			if err := validate.Version(request.Version); err != nil {
				return clierr.Usagef("%v", err)
			}
			for i, name := range request.Ignore {
				request.Ignore[i] = strings.ToLower(name)
				if !slices.Contains(v1.Overrides(), v1.Override(request.Ignore[i])) {
					return clierr.Usagef("--ignore takes some of %v, not %q", v1.Overrides(), name)
				}
			}
			return upgradeCluster(cmd.Context(), a, args[0], request, &wait)
		},
	}
	cmd.Flags().StringVar(&request.Version, "version", "", "the Kubernetes version to reach, `X.Y[.Z]`")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "print the plan and the checks, and change nothing")
	cmd.Flags().StringSliceVar(&request.Ignore, "ignore", nil, "the `safeguards` to skip")
	wait.AddTo(cmd)
	wait.Timeout = cliflag.Duration(time.Hour)
	cmd.Flag("timeout").DefValue = wait.Timeout.String()
	return cmd
}

func upgradeCluster(ctx context.Context, a *app.App, name string, request userapi.OperationRequest, wait *cliflag.Wait) error {
	c, cluster, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	a.Report.Pending("fetching the binaries, and checking the cluster")
	if request.DryRun {
		plan, err := c.StartOperation(ctx, cluster.Name, request)
		a.Report.Clear()
		if err != nil {
			return err
		}
		return printPlan(a, cluster.Name, plan, &wait.Format)
	}
	cluster, err = clusterops.RunOperation(ctx, a, c, cluster, request, wait)
	if err != nil {
		return err
	}
	done := fmt.Sprintf("Cluster %s runs Kubernetes %s.", cluster.Name, cluster.Status.Version)
	if ops := cluster.Status.Operations; len(ops) > 0 && ops[0].Upgrade != nil && ops[0].Outcome == v1.OutcomeSucceeded &&
		ops[0].Message != "" {
		done += "\nNote: " + ops[0].Message + "."
	}
	return clusterops.PrintOutcome(a, cluster, wait, done)
}

// printPlan prints the result of a dry run. It fails if the operation would be refused.
func printPlan(a *app.App, name string, plan userapi.Plan, f *cliflag.Format) (err error) {
	if f.JSON() {
		err = output.JSON(a.Stdout, plan)
	} else {
		_, err = io.WriteString(a.Stdout, output.Printable(describePlan(name, plan)))
	}
	if err == nil && slices.ContainsFunc(plan.Checks, userapi.Check.Blocks) {
		return &clierr.ExitError{Code: clierr.ExitFailed, Message: "this would be refused"}
	}
	return err
}

func describePlan(name string, plan userapi.Plan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Cluster %s: %s\n", name, plan.Summary)
	if len(plan.Checks) > 0 {
		text.WriteString("\nChecks:\n")
	}
	for _, check := range plan.Checks {
		mark := "✓"
		if check.Ignored {
			mark = "!"
			check.Message = "ignored: " + check.Message
		} else if !check.Passed {
			mark = "✗"
		}
		fmt.Fprintf(&text, "  %s %-19s %s\n", mark, check.Name, output.OneLine(check.Message))
	}
	if len(plan.Steps) > 0 {
		text.WriteString("\nPlan:\n")
	}
	for i, step := range plan.Steps {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, step)
	}
	return text.String()
}

func newVersionsCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:   "versions",
		Short: "List the available Kubernetes versions, and the version of each channel",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			versions, err := c.Versions(cmd.Context())
			if err != nil {
				return err
			}
			if f.JSON() {
				return output.Items(a.Stdout, versions)
			}
			rows := [][]string{{"VERSION", "CHANNELS"}}
			for _, v := range versions {
				rows = append(rows, []string{v.Version, strings.Join(v.Channels, ", ")})
			}
			return output.Table(a.Stdout, rows)
		},
	}
	f.AddTo(cmd)
	return cmd
}
