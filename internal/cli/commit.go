package cli

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

// clusterChange is one write of a Cluster, and what goes with it.
type clusterChange struct {
	old       *v1.Cluster // nil for a new cluster
	try, save func(context.Context) (*v1.Cluster, error)
	secrets   []*corev1.Secret
	// fromFile is set where a safeguard may be weakened in passing. A command that does nothing else needs no yes for it.
	fromFile bool
	// setsNodes is set if the change gives the number of nodes, even the present one.
	setsNodes bool
	yes       bool
}

// patchChange makes want of old, which may be nil.
func patchChange(c *client.Client, old, want *v1.Cluster) clusterChange {
	return clusterChange{
		old: old,
		try: func(ctx context.Context) (*v1.Cluster, error) { return c.TryCluster(ctx, old, want) },
		save: func(ctx context.Context) (*v1.Cluster, error) {
			if old != nil && equality.Semantic.DeepEqual(old, want) {
				return c.Cluster(ctx, old.Name)
			}
			return c.SaveCluster(ctx, old, want)
		},
	}
}

// apply commits a command's change, which makes want of old.
func (a *App) apply(ctx context.Context, c *client.Client, old, want *v1.Cluster, yes bool) (*v1.Cluster, error) {
	change := patchChange(c, old, want)
	change.yes = yes
	return a.commit(ctx, c, change)
}

// commit writes nothing unless the API, the service and, where something is lost, the user accept all of the change.
func (a *App) commit(ctx context.Context, c *client.Client, change clusterChange) (*v1.Cluster, error) {
	if err := a.refuseDeleted(change.old); err != nil {
		return nil, err
	}
	tried, err := change.try(ctx)
	if err != nil {
		return nil, err
	}
	for _, secret := range change.secrets {
		if err := c.TryApplySecret(ctx, secret); err != nil {
			return nil, err
		}
	}
	volumes, err := a.review(ctx, c, change, tried)
	if err != nil {
		return nil, err
	}
	for _, secret := range change.secrets {
		if err := c.ApplySecret(ctx, secret); err != nil {
			return nil, err
		}
	}
	if err := c.GiveUpVolumes(ctx, change.old, volumes); err != nil {
		return nil, err
	}
	return change.save(ctx)
}

// review has the service check a change, asks once about all that it costs, and returns the volumes that the user gives up.
func (a *App) review(ctx context.Context, c *client.Client, change clusterChange, tried *v1.Cluster) (volumes []string, _ error) {
	old, verb := change.old, "Creating"
	// An earlier change may be waiting for consent. Only one that is itself about the nodes gives it.
	held := old != nil && heldVolumes(old) != ""
	if old != nil {
		if verb = "Changing"; equality.Semantic.DeepEqual(old.Spec, tried.Spec) && (!held || !change.setsNodes) {
			return nil, nil
		}
	}
	a.report.linef("%s cluster %s", verb, tried.Name)
	verdict, err := c.CheckCluster(ctx, new(clusterForOutput(*tried)), a.report.detail, a.report.warn)
	if err != nil {
		return nil, err
	}
	var costs []string
	if old != nil && change.fromFile {
		costs = weakenedSafeguards(old.Spec, tried.Spec)
	}
	if change.yes {
		for _, cost := range costs {
			a.report.warn("this " + cost)
		}
	}
	if verdict.Loss != "" && (!held || change.setsNodes) {
		costs, volumes = append(costs, verdict.Loss), verdict.Volumes
	}
	return volumes, a.confirm(ctx, change.yes || len(costs) == 0, strings.Join(costs, ", and "))
}

func (a *App) refuseDeleted(c *v1.Cluster) error {
	if c != nil && c.DeletionTimestamp != nil {
		return fmt.Errorf("cluster %s is being deleted; wait for that with %s", c.Name, a.command("cluster delete %s --yes", c.Name))
	}
	return nil
}

// heldVolumes returns the status message about volumes whose nodes wait for consent to go, if there are any.
func heldVolumes(c *v1.Cluster) string {
	if nodes := condition.Of(c.Status.Conditions, v1.ConditionNodesReady); nodes.Reason == v1.ReasonHoldsVolumes {
		return nodes.Message
	}
	return ""
}
