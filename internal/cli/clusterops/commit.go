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

// Change is one write of a Cluster, together with its Secrets.
type Change struct {
	Old          *v1.Cluster // nil for a new cluster
	DryRun, Save func(context.Context) (*v1.Cluster, error)
	Secrets      []*corev1.Secret
	// FromFile is set if the change comes from a file, which may weaken a safeguard unnoticed.
	// A command whose only purpose is to weaken the safeguard needs no confirmation here.
	FromFile bool
	// SetsNodes is set if the change specifies the number of nodes, even if that number is unchanged.
	SetsNodes bool
	Yes       bool
}

// PatchChange returns the change from old to want. old is nil for a new cluster.
func PatchChange(c *client.Client, old, want *v1.Cluster) Change {
	return Change{
		Old:    old,
		DryRun: func(ctx context.Context) (*v1.Cluster, error) { return c.DryRunSaveCluster(ctx, old, want) },
		Save: func(ctx context.Context) (*v1.Cluster, error) {
			if old != nil && equality.Semantic.DeepEqual(old, want) {
				return c.Cluster(ctx, old.Name)
			}
			return c.SaveCluster(ctx, old, want)
		},
	}
}

// Apply commits a command's change from old to want.
func Apply(ctx context.Context, a *app.App, c *client.Client, old, want *v1.Cluster, yes bool) (*v1.Cluster, error) {
	change := PatchChange(c, old, want)
	change.Yes = yes
	return Commit(ctx, a, c, change)
}

// Commit writes nothing unless the API and the service accept the whole change.
// If something would be lost, the user must confirm it too.
func Commit(ctx context.Context, a *app.App, c *client.Client, change Change) (*v1.Cluster, error) {
	if err := CheckNotDeleting(a, change.Old); err != nil {
		return nil, err
	}
	dryRun, err := change.DryRun(ctx)
	if err != nil {
		return nil, err
	}
	for _, secret := range change.Secrets {
		if err := c.DryRunApplySecret(ctx, secret); err != nil {
			return nil, err
		}
	}
	volumes, err := checkAndConfirm(ctx, a, c, change, dryRun)
	if err != nil {
		return nil, err
	}
	for _, secret := range change.Secrets {
		if err := c.ApplySecret(ctx, secret); err != nil {
			return nil, err
		}
	}
	if err := c.ConfirmVolumeLoss(ctx, change.Old, volumes); err != nil {
		return nil, err
	}
	return change.Save(ctx)
}

// checkAndConfirm asks the service to check a change, and prompts once for all of its consequences.
// It returns the volumes whose loss the user has accepted.
func checkAndConfirm(ctx context.Context, a *app.App, c *client.Client, change Change, dryRun *v1.Cluster) (volumes []string, _ error) {
	old := change.Old
	verb := "Creating"
	// An earlier change may be waiting for consent to volume loss. Only a change that sets the number of nodes gives that consent.
	awaitsConsent := old != nil && clusterstatus.PendingVolumeLoss(old) != ""
	if old != nil {
		verb = "Changing"
		if equality.Semantic.DeepEqual(old.Spec, dryRun.Spec) && (!awaitsConsent || !change.SetsNodes) {
			return nil, nil
		}
	}
	a.Report.Linef("%s cluster %s", verb, dryRun.Name)
	result, err := c.CheckCluster(ctx, new(output.CleanCluster(*dryRun)), a.Report.Detail, a.Report.Warn)
	if err != nil {
		return nil, err
	}
	var consequences []string
	if old != nil && change.FromFile {
		consequences = weakenedSafeguards(old.Spec, dryRun.Spec)
	}
	if change.Yes {
		for _, consequence := range consequences {
			a.Report.Warn("this " + consequence)
		}
	}
	if result.Loss != "" && (!awaitsConsent || change.SetsNodes) {
		consequences = append(consequences, result.Loss)
		volumes = result.Volumes
	}
	return volumes, a.Confirm(ctx, change.Yes || len(consequences) == 0, strings.Join(consequences, ", and "))
}

// CheckNotDeleting fails if the cluster is being deleted.
func CheckNotDeleting(a *app.App, c *v1.Cluster) error {
	if c != nil && c.DeletionTimestamp != nil {
		return fmt.Errorf("cluster %s is being deleted; wait for that with %s", c.Name, a.CommandLine("cluster delete %s --yes", c.Name))
	}
	return nil
}
