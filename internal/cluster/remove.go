package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// A joined machine is waited for while it cleans itself, but only if it begins at once.
const (
	wipeStartTimeout = 2 * time.Second
	wipeTimeout      = 30 * time.Second
)

var (
	removeRouterStep      = crashpoint.Declare("delete", "router")
	removePlaneStep       = crashpoint.Declare("delete", "plane")
	removeCredentialsStep = crashpoint.Declare("delete", "credentials")
	removeFinalizerStep   = crashpoint.Declare("delete", "record")
)

// remove never needs the cluster's own API. Each step may be repeated, and the finalizer is removed last.
func (r *reconciliation) remove(ctx context.Context) error {
	c := r.cluster
	if !controllerutil.ContainsFinalizer(c, v1.Finalizer) {
		return nil
	}
	if condition.Of(c.Status.Conditions, v1.ConditionReady).Reason != v1.ReasonDeleting {
		if err := r.reportDeleting(ctx, v1.DeletionLastBackup, ""); err != nil {
			return err
		}
	}
	if id := c.Status.ID; id != "" {
		nodes, _ := netip.ParsePrefix(c.Status.Network.NodeRange) // A cluster may have none.
		for _, step := range []struct {
			name v1.DeletionStep
			run  func() error
		}{
			// This comes first, while the LoadBalancer and FirewallRule objects exist. The edge has closed them already.
			{v1.DeletionLastBackup, func() error { return r.takeLastBackup(ctx) }},
			{v1.DeletionLoadBalancers, func() error { return r.CloseLoadBalancers(ctx, c) }},
			{v1.DeletionMachines, func() error { return r.Machines.RemoveAll(ctx, c) }},
			{v1.DeletionRouter, func() error { return removeRouterStep.Run(func() error { return r.RemoveRouter(ctx, id, nodes) }) }},
			{v1.DeletionControlPlane, func() error {
				return removePlaneStep.Run(func() error { return r.Planes.Remove(ctx, id) })
			}},
			// This comes after the data, since gc treats data without keys as a sign that the management data was lost.
			{v1.DeletionCredentials, func() error {
				return removeCredentialsStep.Run(func() error { return r.Management.RemoveSecrets(ctx, c) })
			}},
			{v1.DeletionJoinedMachines, func() error { return r.awaitWipes(ctx) }},
		} {
			if err := step.run(); err != nil {
				return r.reportDeleting(ctx, step.name, err.Error())
			}
		}
	}
	controllerutil.RemoveFinalizer(c, v1.Finalizer)
	return removeFinalizerStep.Run(func() error { return r.Management.Update(ctx, c) })
}

// reportDeleting drops the health conditions, which are no longer checked.
func (r *reconciliation) reportDeleting(ctx context.Context, step v1.DeletionStep, message string) error {
	status := &r.cluster.Status
	if condition.Of(status.Conditions, v1.ConditionReady).Reason != v1.ReasonDeleting {
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool { return c.Type != v1.ConditionLastBackup })
		status.ReadyNodes, status.ReadyReplicas = 0, 0
	}
	status.Deletion = &v1.Deletion{Step: step, Message: fmt.Sprintf("%.2000s", message)}
	return r.Report(ctx, condition.Pending(v1.ConditionReady, v1.ReasonDeleting, strings.TrimSuffix(step.Describe()+": "+message, ": ")))
}

func (r *reconciliation) awaitWipes(ctx context.Context) error {
	if r.cluster.Annotations[v1.ForceAnnotation] == "true" {
		return nil
	}
	removals, err := r.Management.Removals(ctx, r.cluster.Status.ID)
	if names := awaited(removals, r.Clock.Now()); len(names) > 0 {
		return fmt.Errorf("%s; --force skips this wait", strings.Join(names, ", "))
	}
	return err
}

// awaited names the machines that are worth waiting for.
func awaited(removals []v1.Removal, now time.Time) (names []string) {
	for _, removal := range removals {
		if age := now.Sub(removal.CreationTimestamp.Time); age.Abs() < wipeStartTimeout || removal.Status.Started && age.Abs() < wipeTimeout {
			names = append(names, removal.Spec.NodeName)
		}
	}
	return names
}

// takeLastBackup fails until the last backup is stored or given up. The outcome is saved before any data is deleted.
func (r *reconciliation) takeLastBackup(ctx context.Context) error {
	c := r.cluster
	if meta.FindStatusCondition(c.Status.Conditions, v1.ConditionLastBackup) != nil {
		return nil
	}
	state, err := r.Backups.EnsureLast(ctx, c, r.Clock.Now())
	if err != nil {
		return err
	}
	if !state.Done && !state.Stalled {
		return errors.New(state.Message + "; --force skips it")
	}
	if err := r.Backups.ExpireAutomatic(ctx, c); err != nil {
		return err
	}
	outcome := metav1.Condition{Type: state.Type, Status: metav1.ConditionTrue, Reason: string(state.Reason), Message: state.Message, ObservedGeneration: c.Generation}
	if state.Stalled {
		outcome.Status = metav1.ConditionFalse
		slog.Info("a deleted cluster gets no last backup", "project", c.Namespace, "name", c.Name, "cause", state.Message)
	}
	meta.SetStatusCondition(&c.Status.Conditions, outcome)
	return r.reportDeleting(ctx, v1.DeletionLoadBalancers, "")
}
