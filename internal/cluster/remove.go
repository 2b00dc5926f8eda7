package cluster

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/crashpoint"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// A joined machine is waited for while it cleans itself, but only if it takes the order at once.
const (
	answerTime = 2 * time.Second
	wipeTime   = 30 * time.Second
)

var (
	removeRouterStep      = crashpoint.Declare("delete", "router")
	removePlaneStep       = crashpoint.Declare("delete", "plane")
	removeCredentialsStep = crashpoint.Declare("delete", "credentials")
	dropRecordStep        = crashpoint.Declare("delete", "record")
)

const reasonDeleting = "Deleting"

// The message of a cluster that is being deleted begins with one of these.
const (
	takingLastBackup    = "taking a last backup"
	closingBalancers    = "closing the load balancers"
	removingMachines    = "removing the machines"
	removingRouter      = "removing the router"
	removingPlane       = "removing the control plane"
	removingCredentials = "removing the credentials"
	awaitingWipes       = "waiting for joined machines to clean themselves"
)

// DeletionSteps lists them in order.
func DeletionSteps() []string {
	return []string{takingLastBackup, closingBalancers, removingMachines, removingRouter, removingPlane, removingCredentials, awaitingWipes}
}

// remove never needs the cluster's own API. Each step may be repeated, and the record goes last.
func (p *pass) remove(ctx context.Context) error {
	c := p.cluster
	if !controllerutil.ContainsFinalizer(c, v1.Finalizer) {
		return nil
	}
	if condition.Of(c.Status.Conditions, v1.ConditionReady).Reason != reasonDeleting {
		if err := p.reportDeleting(ctx, takingLastBackup); err != nil {
			return err
		}
	}
	if id := c.Status.ID; id != "" {
		nodes, _ := netip.ParsePrefix(c.Status.Network.NodeRange) // A refused cluster has none.
		for _, step := range []struct {
			name string
			run  func() error
		}{
			// First, while the load balancers and the firewall rules are on record. The edge has closed them already.
			{takingLastBackup, func() error { return p.keepLastBackup(ctx) }},
			{closingBalancers, func() error { return p.CloseBalancers(ctx, c) }},
			{removingMachines, func() error { return p.removeMachines(ctx) }},
			{removingRouter, func() error { return removeRouterStep.Run(func() error { return p.Host.Remove(ctx, id, nodes) }) }},
			{removingPlane, func() error {
				p.Guests.Close(id)
				return removePlaneStep.Run(func() error { return p.Runner.Remove(ctx, id) })
			}},
			// After the data: gc takes data whose keys are not on record for a sign that records were lost.
			{removingCredentials, func() error {
				return removeCredentialsStep.Run(func() error { return p.Records.RemoveSecrets(ctx, c) })
			}},
			{awaitingWipes, func() error { return p.awaitWipes(ctx) }},
		} {
			if err := step.run(); err != nil {
				return p.reportDeleting(ctx, step.name+": "+err.Error())
			}
		}
	}
	controllerutil.RemoveFinalizer(c, v1.Finalizer)
	return dropRecordStep.Run(func() error { return p.Records.Update(ctx, c) })
}

// reportDeleting drops the steps, which are proven no longer.
func (p *pass) reportDeleting(ctx context.Context, message string) error {
	status := &p.cluster.Status
	if condition.Of(status.Conditions, v1.ConditionReady).Reason != reasonDeleting {
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c metav1.Condition) bool { return c.Type != v1.ConditionLastBackup })
		status.ReadyNodes, status.ReadyReplicas = 0, 0
	}
	return p.report(ctx, condition.Pending(v1.ConditionReady, reasonDeleting, message))
}

func (p *pass) removeMachines(ctx context.Context) error {
	machines, err := p.Records.FreshMachines(ctx, p.cluster.Status.ID)
	if err != nil || len(machines) == 0 {
		return err
	}
	cause := ""
	for i := range machines {
		m := &machines[i]
		if m.DeletionTimestamp == nil {
			if err := p.Records.DeleteMachine(ctx, m, false); err != nil {
				return err
			}
		} else if ready := condition.Of(m.Status.Conditions, v1.ConditionReady); ready.Reason == v1.ReasonCannotRemove {
			cause = "; " + m.Spec.NodeName + ": " + ready.Message
		} else if err := p.Records.Unpin(ctx, m); err != nil {
			return err
		}
	}
	return fmt.Errorf("%d left%s", len(machines), cause)
}

func (p *pass) awaitWipes(ctx context.Context) error {
	if p.cluster.Annotations[v1.ForceAnnotation] == "true" {
		return nil
	}
	removals, err := p.Records.Removals(ctx, p.cluster.Status.ID)
	if names := awaited(removals, p.Clock.Now()); len(names) > 0 {
		return fmt.Errorf("%s; --force skips this wait", strings.Join(names, ", "))
	}
	return err
}

// awaited names the machines that are worth waiting for.
func awaited(removals []v1.Removal, now time.Time) (names []string) {
	for _, r := range removals {
		if age := now.Sub(r.CreationTimestamp.Time); age.Abs() < answerTime || r.Status.Started && age.Abs() < wipeTime {
			names = append(names, r.Spec.NodeName)
		}
	}
	return names
}
