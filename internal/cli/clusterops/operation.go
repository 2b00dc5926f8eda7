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

// Operate begins an operation and, unless told not to, follows it to its end. It returns the cluster as it then is.
func Operate(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, request userapi.OperationRequest, f *cliflag.Wait) (*v1.Cluster, error) {
	plan, err := c.Operate(ctx, cluster.Name, request)
	if err != nil {
		return nil, err
	}
	a.Report.Linef("Cluster %s: %s", cluster.Name, plan.Summary)
	for _, check := range plan.Checks {
		if check.Ignored {
			a.Report.Warn("going on although " + check.Message)
		}
	}
	if plan.Serial == 0 || f.NoWait {
		return c.Cluster(ctx, cluster.Name)
	}
	return AwaitOperation(ctx, a, c, cluster, plan.Serial, f.Timeout)
}

func AwaitOperation(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, serial int64, timeout cliflag.Duration) (*v1.Cluster, error) {
	name, start, step := cluster.Name, time.Now(), ""
	status := a.Command("cluster status %s", name)
	err := a.Report.Await(ctx, timeout, "the operation on cluster "+name, status, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{Lost: w.Lost, See: func(seen *v1.Cluster) (bool, error) {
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
				w.Show(op.Step + ": " + op.Message)
			}
			return false, nil
		}})
	})
	return cluster, err
}

// PrintOutcome ends a command that began an operation. It says done if none is open any more.
func PrintOutcome(a *app.App, cluster *v1.Cluster, f *cliflag.Wait, done string) error {
	if f.Format.JSON() {
		return output.JSON(a.Stdout, output.CleanCluster(*cluster))
	}
	if op := cluster.Status.Operation(); op != nil && f.NoWait {
		done = fmt.Sprintf("The %s has begun; follow it with %s.", op.Summary, a.Command("cluster status %s", cluster.Name))
	}
	_, err := fmt.Fprintln(a.Stdout, output.Printable(done))
	return err
}

// Start only begins the start. Its steps are those of any cluster on its way to Ready.
func Start(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster) (*v1.Cluster, error) {
	return Operate(ctx, a, c, cluster, userapi.OperationRequest{Type: string(v1.OperationStart)}, &cliflag.Wait{NoWait: true})
}
