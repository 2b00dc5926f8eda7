package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

// operate begins an operation and, unless told not to, follows it to its end. It returns the cluster as it then is.
func (a *App) operate(ctx context.Context, c *client.Client, cluster *v1.Cluster, request userapi.OperationRequest, f *waitFlags) (*v1.Cluster, error) {
	plan, err := c.Operate(ctx, cluster.Name, request)
	if err != nil {
		return nil, err
	}
	a.report.linef("Cluster %s: %s", cluster.Name, plan.Summary)
	for _, check := range plan.Checks {
		if check.Ignored {
			a.report.warn("going on although " + check.Message)
		}
	}
	if plan.Serial == 0 || f.noWait {
		return c.Cluster(ctx, cluster.Name)
	}
	return a.awaitOperation(ctx, c, cluster, plan.Serial, f.timeout)
}

func (a *App) awaitOperation(ctx context.Context, c *client.Client, cluster *v1.Cluster, serial int64, timeout span) (*v1.Cluster, error) {
	name, start, step := cluster.Name, time.Now(), ""
	status := a.command("cluster status %s", name)
	err := a.await(ctx, timeout, "the operation on cluster "+name, status, func(ctx context.Context, w *waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{Lost: w.lost, See: func(seen *v1.Cluster) (bool, error) {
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
				a.report.step(step, start, "")
			}
			switch step = op.Step; op.Outcome {
			case v1.OutcomeSucceeded:
				return true, nil
			case v1.OutcomeFailed:
				return false, fmt.Errorf("the %s failed: %s", op.Summary, op.Message)
			case v1.OutcomeHalted:
				return false, fmt.Errorf("the %s is halted: %s\nSee %s", op.Summary, op.Message, status)
			case v1.OutcomeRunning:
			}
			if op.Message != "" {
				w.show(op.Step + ": " + op.Message)
			}
			return false, nil
		}})
	})
	return cluster, err
}

// printOutcome ends a command that began an operation. It says done if none is open any more.
func (a *App) printOutcome(cluster *v1.Cluster, f *waitFlags, done string) error {
	if f.format.json() {
		return printJSON(a.Stdout, clusterForOutput(*cluster))
	}
	if op := cluster.Status.Operation(); op != nil && f.noWait {
		done = fmt.Sprintf("The %s has begun; follow it with %s.", op.Summary, a.command("cluster status %s", cluster.Name))
	}
	_, err := fmt.Fprintln(a.Stdout, printable(done))
	return err
}
