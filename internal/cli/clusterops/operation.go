package clusterops

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// RunOperation starts an operation and, unless NoWait is set, waits for it to finish. It returns the cluster as last seen.
func RunOperation(
	ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, request userapi.OperationRequest, f *cliflag.Wait,
) (*v1.Cluster, error) {
	plan, err := c.StartOperation(ctx, cluster.Name, request)
	if err != nil {
		return nil, err
	}
	a.Report.Linef("Cluster %s: %s", cluster.Name, plan.Summary)
	for _, check := range plan.Checks {
		if check.Ignored {
			a.Report.Warn("continuing although " + check.Message)
		}
	}
	if plan.Serial == 0 || f.NoWait {
		return c.Cluster(ctx, cluster.Name)
	}
	return AwaitOperation(ctx, a, c, cluster, plan.Serial, f.Timeout)
}

// AwaitOperation shows the steps of an operation until it finishes. It returns the cluster as last seen.
func AwaitOperation(
	ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, serial int64, timeout cliflag.Duration,
) (*v1.Cluster, error) {
	name := cluster.Name
	start := time.Now()
	step := ""
	status := a.CommandLine("cluster status %s", name)
	err := a.Report.Await(ctx, timeout, "the operation on cluster "+name, status, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{OnError: w.ShowRetry, OnChange: func(seen *v1.Cluster) (bool, error) {
			if seen == nil || seen.DeletionTimestamp != nil {
				return false, fmt.Errorf("cluster %s was deleted meanwhile", name)
			}
			cluster = seen
			i := slices.IndexFunc(seen.Status.Operations, func(op v1.Operation) bool { return op.Serial == serial })
			if i < 0 {
				return false, nil
			}
			op := seen.Status.Operations[i]
			if step != "" && (op.Step != step || op.Outcome == v1.OutcomeSucceeded) {
				a.Report.Step(step, start, "")
			}
			step = op.Step
			switch op.Outcome {
			case v1.OutcomeSucceeded:
				return true, nil
			case v1.OutcomeFailed:
				return false, fmt.Errorf("the %s failed: %s", op.Summary, op.Message)
			case v1.OutcomeHalted:
				return false, fmt.Errorf("the %s is halted: %s\nSee %s", op.Summary, op.Message, status)
			case v1.OutcomeRunning:
			}
			if op.Message != "" {
				w.Show(op.Step + ": " + op.Message)
			}
			return false, nil
		}})
	})
	return cluster, err
}

// PrintOutcome prints the result of a command that started an operation. It prints done, unless the operation is still running.
func PrintOutcome(a *app.App, cluster *v1.Cluster, f *cliflag.Wait, done string) error {
	if f.Format.JSON() {
		return output.JSON(a.Stdout, output.CleanCluster(*cluster))
	}
	if op := cluster.Status.Operation(); op != nil && f.NoWait {
		done = fmt.Sprintf("The %s has begun; follow it with %s.", op.Summary, a.CommandLine("cluster status %s", cluster.Name))
	}
	_, err := fmt.Fprintln(a.Stdout, output.Printable(done))
	return err
}

// Start starts a stopped cluster without waiting. From then on the cluster takes the usual steps to become Ready.
func Start(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster) (*v1.Cluster, error) {
	return RunOperation(ctx, a, c, cluster, userapi.OperationRequest{Type: string(v1.OperationStart)}, &cliflag.Wait{NoWait: true})
}
