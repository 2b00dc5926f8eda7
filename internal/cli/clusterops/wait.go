package clusterops

import (
	"context"
	"fmt"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/progress"
)

// AwaitReady shows a cluster's steps as they finish.
// It fails if another change overrides one of the requested fields, such as spec.nodes.
// Even when it fails, it returns the cluster as last seen.
func AwaitReady(
	ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, timeout cliflag.Duration, requested ...string,
) (*v1.Cluster, error) {
	name := cluster.Name
	written := cluster
	start := time.Now()
	shown := map[string]bool{}
	status := a.CommandLine("cluster status %s", name)
	err := a.Report.Await(ctx, timeout, "cluster "+name+" to be ready", status, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{OnError: w.ShowRetry, OnChange: func(seen *v1.Cluster) (bool, error) {
			if seen == nil || seen.DeletionTimestamp != nil {
				cluster.Status = v1.ClusterStatus{}
				return false, fmt.Errorf("cluster %s was deleted before it was ready", name)
			}
			cluster = seen
			if err := checkNotOverridden(written, seen, requested); err != nil {
				return false, fmt.Errorf("%w\nSee %s", err, status)
			}
			s := clusterstatus.Of(seen)
			for _, step := range s.Done {
				if !shown[step.Type] {
					shown[step.Type] = true
					a.Report.Step(clusterstatus.StepName(step.Type), start, step.Message)
				}
			}
			switch s.Phase {
			case v1.PhaseReady:
				return true, nil
			case v1.PhaseStopped:
				if op := written.Status.Operation(); !written.Spec.Stopped || op != nil && op.Type == v1.OperationStart {
					return false, fmt.Errorf("cluster %s was stopped before it was ready\nSee %s", name, status)
				}
				return true, nil
			case v1.PhaseStalled:
				// Consent does not change the generation, so the status may still show the stall that the consent resolves.
				if waiting := clusterstatus.PendingVolumeLoss(written); waiting != "" && waiting == clusterstatus.PendingVolumeLoss(seen) &&
					len(written.GivenUpVolumes()) > 0 {
					break
				}
				return false, fmt.Errorf("cluster %s is stalled: %s\nSee %s", name, s.Message, status)
			}
			w.Show(s.Pending)
			return false, nil
		}})
	})
	return cluster, err
}
