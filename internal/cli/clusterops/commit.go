// Package clusterops creates and changes clusters for several commands: it checks a change, asks for confirmation,
// writes the change and waits for the result.
package clusterops

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
)

// Change is one write of a Cluster, and what goes with it.
type Change struct {
	Old       *v1.Cluster // nil for a new cluster
	Try, Save func(context.Context) (*v1.Cluster, error)
	Secrets   []*corev1.Secret
	// FromFile is set where a safeguard may be weakened in passing. A command that does nothing else needs no yes for it.
	FromFile bool
	// SetsNodes is set if the change gives the number of nodes, even the present one.
	SetsNodes bool
	Yes       bool
}

// PatchChange makes want of old, which may be nil.
func PatchChange(c *client.Client, old, want *v1.Cluster) Change {
	return Change{
		Old: old,
		Try: func(ctx context.Context) (*v1.Cluster, error) { return c.TryCluster(ctx, old, want) },
		Save: func(ctx context.Context) (*v1.Cluster, error) {
			if old != nil && equality.Semantic.DeepEqual(old, want) {
				return c.Cluster(ctx, old.Name)
			}
			return c.SaveCluster(ctx, old, want)
		},
	}
}

// Apply commits a command's change, which makes want of old.
func Apply(ctx context.Context, a *app.App, c *client.Client, old, want *v1.Cluster, yes bool) (*v1.Cluster, error) {
	change := PatchChange(c, old, want)
	change.Yes = yes
	return Commit(ctx, a, c, change)
}

// Commit writes nothing unless the API, the service and, where something is lost, the user accept all of the change.
func Commit(ctx context.Context, a *app.App, c *client.Client, change Change) (*v1.Cluster, error) {
	if err := RefuseDeleted(a, change.Old); err != nil {
		return nil, err
	}
	tried, err := change.Try(ctx)
	if err != nil {
		return nil, err
	}
	for _, secret := range change.Secrets {
		if err := c.TryApplySecret(ctx, secret); err != nil {
			return nil, err
		}
	}
	volumes, err := review(ctx, a, c, change, tried)
	if err != nil {
		return nil, err
	}
	for _, secret := range change.Secrets {
		if err := c.ApplySecret(ctx, secret); err != nil {
			return nil, err
		}
	}
	if err := c.GiveUpVolumes(ctx, change.Old, volumes); err != nil {
		return nil, err
	}
	return change.Save(ctx)
}

// review has the service check a change, asks once about all that it costs, and returns the volumes that the user gives up.
func review(ctx context.Context, a *app.App, c *client.Client, change Change, tried *v1.Cluster) (volumes []string, _ error) {
	old, verb := change.Old, "Creating"
	// An earlier change may be waiting for consent. Only one that is itself about the nodes gives it.
	held := old != nil && clusterstatus.HeldVolumes(old) != ""
	if old != nil {
		if verb = "Changing"; equality.Semantic.DeepEqual(old.Spec, tried.Spec) && (!held || !change.SetsNodes) {
			return nil, nil
		}
	}
	a.Report.Linef("%s cluster %s", verb, tried.Name)
	verdict, err := c.CheckCluster(ctx, new(output.CleanCluster(*tried)), a.Report.Detail, a.Report.Warn)
	if err != nil {
		return nil, err
	}
	var costs []string
	if old != nil && change.FromFile {
		costs = weakenedSafeguards(old.Spec, tried.Spec)
	}
	if change.Yes {
		for _, cost := range costs {
			a.Report.Warn("this " + cost)
		}
	}
	if verdict.Loss != "" && (!held || change.SetsNodes) {
		costs, volumes = append(costs, verdict.Loss), verdict.Volumes
	}
	return volumes, a.Confirm(ctx, change.Yes || len(costs) == 0, strings.Join(costs, ", and "))
}

func RefuseDeleted(a *app.App, c *v1.Cluster) error {
	if c != nil && c.DeletionTimestamp != nil {
		return fmt.Errorf("cluster %s is being deleted; wait for that with %s", c.Name, a.Command("cluster delete %s --yes", c.Name))
	}
	return nil
}
