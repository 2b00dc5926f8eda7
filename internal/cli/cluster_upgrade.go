package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (a *App) clusterUpgradeCommand() *cobra.Command {
	request := userapi.OperationRequest{Type: string(v1.OperationUpgrade)}
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "upgrade NAME",
		Short: "Upgrade a cluster's Kubernetes",
		Long: `Check a cluster, back it up, and upgrade its control plane and then one node at a time, minor by minor.
It halts if something that was healthy no longer is, and goes on by itself once that is mended.

--ignore goes without a safeguard, also for an upgrade that is halted:
  removed-apis         upgrade although APIs that the target removes are in use
  disruption-budgets   delete the pods whose eviction a PodDisruptionBudget refuses
  regressions          go on although something is no longer healthy
  backup               make no backup first`,
		Example: `  wetdock cluster upgrade dev --version 1.34 --dry-run
  wetdock cluster upgrade dev --version 1.34`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Version = strings.ToLower(request.Version)
			if request.Version == "" && len(request.Ignore) == 0 {
				return usagef("--version is missing; %s lists them", a.command("cluster versions"))
			}
			if err := checkVersion(request.Version); err != nil {
				return usagef("%v", err)
			}
			for i, name := range request.Ignore {
				if request.Ignore[i] = strings.ToLower(name); !slices.Contains(v1.Overrides(), v1.Override(request.Ignore[i])) {
					return usagef("--ignore takes some of %v, not %q", v1.Overrides(), name)
				}
			}
			return a.upgradeCluster(cmd.Context(), args[0], request, &wait)
		},
	}
	cmd.Flags().StringVar(&request.Version, "version", "", "the Kubernetes version to reach, `X.Y[.Z]`")
	cmd.Flags().BoolVar(&request.DryRun, "dry-run", false, "print the plan and the checks, and change nothing")
	cmd.Flags().StringSliceVar(&request.Ignore, "ignore", nil, "the `safeguards` to go without")
	wait.addTo(cmd)
	wait.timeout = span(time.Hour)
	cmd.Flag("timeout").DefValue = wait.timeout.String()
	return cmd
}

func (a *App) upgradeCluster(ctx context.Context, name string, request userapi.OperationRequest, wait *waitFlags) error {
	c, cluster, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	a.report.wait("fetching the programs, and checking the cluster")
	if request.DryRun {
		plan, err := c.Operate(ctx, cluster.Name, request)
		if a.report.clear(); err != nil {
			return err
		}
		return a.printPlan(cluster.Name, plan, &wait.format)
	}
	if cluster, err = a.operate(ctx, c, cluster, request, wait); err != nil {
		return err
	}
	done := fmt.Sprintf("Cluster %s runs Kubernetes %s.", cluster.Name, cluster.Status.Version)
	if ops := cluster.Status.Operations; len(ops) > 0 && ops[0].Upgrade != nil && ops[0].Outcome == v1.OutcomeSucceeded && ops[0].Message != "" {
		done += "\nNote: " + ops[0].Message + "."
	}
	return a.printOutcome(cluster, wait, done)
}

// printPlan fails if the operation would be refused.
func (a *App) printPlan(name string, plan userapi.Plan, f *format) (err error) {
	if f.json() {
		err = printJSON(a.Stdout, plan)
	} else {
		_, err = io.WriteString(a.Stdout, printable(describePlan(name, plan)))
	}
	if err == nil && slices.ContainsFunc(plan.Checks, userapi.Check.Blocks) {
		return &exitError{exitFailed, "this would be refused"}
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
			mark, check.Message = "!", "ignored: "+check.Message
		} else if !check.Passed {
			mark = "✗"
		}
		fmt.Fprintf(&text, "  %s %-19s %s\n", mark, check.Name, oneLine(check.Message))
	}
	if len(plan.Steps) > 0 {
		text.WriteString("\nPlan:\n")
	}
	for i, step := range plan.Steps {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, step)
	}
	return text.String()
}

func (a *App) clusterVersionsCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use:   "versions",
		Short: "List the Kubernetes versions on offer, and where each channel stands",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.connect()
			if err != nil {
				return err
			}
			versions, err := c.Versions(cmd.Context())
			if err != nil {
				return err
			}
			if f.json() {
				return printItems(a.Stdout, versions)
			}
			rows := [][]string{{"VERSION", "CHANNELS"}}
			for _, v := range versions {
				rows = append(rows, []string{v.Version, strings.Join(v.Channels, ", ")})
			}
			return printTable(a.Stdout, rows)
		},
	}
	f.addTo(cmd)
	return cmd
}
