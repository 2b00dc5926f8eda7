package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
)

// waiter is one wait for work that the service does, and that goes on if the wait ends.
type waiter struct {
	report  *reporter
	pending string
}

func (w *waiter) show(pending string) {
	w.pending = pending
	w.report.wait(pending)
}

func (w *waiter) lost(err error) { w.show("trying again: " + err.Error()) }

// await runs watch until the timeout or Ctrl-C. If either ends it, the error names the goal and a command to check on it.
func (a *App) await(ctx context.Context, timeout span, goal, check string, watch func(context.Context, *waiter) error) error {
	bounded, cancel := context.WithTimeout(ctx, time.Duration(timeout))
	defer cancel()
	w := &waiter{report: a.report, pending: "no answer from the service yet"}
	err := watch(bounded, w)
	a.report.clear()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return &exitError{exitInterrupted, fmt.Sprintf("stopped waiting for %s\nThe work goes on; see %s", goal, check)}
	case errors.Is(err, context.DeadlineExceeded):
		return &exitError{exitTimeout, fmt.Sprintf("timed out after %s waiting for %s (%s)\nThe work goes on; see %s", &timeout, goal, w.pending, check)}
	}
	return err
}

// awaitReady shows a cluster's steps as they finish. It fails if another change overrides one of the asked fields, such as
// spec.nodes. Even when it fails, it returns the cluster as last seen.
func (a *App) awaitReady(ctx context.Context, c *client.Client, cluster *v1.Cluster, timeout span, asked ...string) (*v1.Cluster, error) {
	name, written, start, shown := cluster.Name, cluster, time.Now(), map[string]bool{}
	status := a.command("cluster status %s", name)
	err := a.await(ctx, timeout, "cluster "+name+" to be ready", status, func(ctx context.Context, w *waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{Lost: w.lost, See: func(seen *v1.Cluster) (bool, error) {
			if seen == nil || seen.DeletionTimestamp != nil {
				cluster.Status = v1.ClusterStatus{}
				return false, fmt.Errorf("cluster %s was deleted before it was ready", name)
			}
			cluster = seen
			if err := overridden(written, seen, asked); err != nil {
				return false, fmt.Errorf("%w\nSee %s", err, status)
			}
			s := stateOf(seen)
			for _, step := range s.done {
				if !shown[step.Type] {
					shown[step.Type] = true
					a.report.step(stepName(step.Type), start, step.Message)
				}
			}
			switch s.phase {
			case phaseReady:
				return true, nil
			case phaseStopped:
				if op := written.Status.Operation(); !written.Spec.Stopped || op != nil && op.Type == v1.OperationStart {
					return false, fmt.Errorf("cluster %s was stopped before it was ready\nSee %s", name, status)
				}
				return true, nil
			case phaseStalled:
				// Consent does not change the generation, so the stall that it answers may still be on record.
				if waiting := heldVolumes(written); waiting != "" && waiting == heldVolumes(seen) && len(written.GivenUpVolumes()) > 0 {
					break
				}
				return false, fmt.Errorf("cluster %s is stalled: %s\nSee %s", name, s.message, status)
			}
			w.show(s.pending)
			return false, nil
		}})
	})
	return cluster, err
}
