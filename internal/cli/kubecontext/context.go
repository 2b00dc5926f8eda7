// Package kubecontext fetches a cluster's credentials and maintains its context in the user's kubeconfig.
// Package kubeconfig edits the files.
package kubecontext

import (
	"context"
	"fmt"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
)

// Merge saves a cluster's context in the user's kubeconfig. With use, it becomes the current context.
func Merge(ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, use bool) (kubeconfig.Merged, error) {
	source, err := ClusterKubeconfig(ctx, c, cluster)
	if err == nil {
		source, err = withReachableServer(ctx, a, source, c.FrontDoor())
	}
	if err != nil {
		return kubeconfig.Merged{}, err
	}
	merged, err := kubeconfig.Find(a.User).Merge(source, OwnerOf(c, cluster.Name), use)
	if err == nil && merged.Replaced {
		a.Report.Warn(fmt.Sprintf("%s had other entries named %s; they are replaced", merged.Path, merged.Context))
	}
	return merged, err
}

// OwnerOf returns the owner that marks a cluster's kubeconfig entries.
func OwnerOf(c *client.Client, cluster string) kubeconfig.Owner {
	return kubeconfig.Owner{Service: c.Service, Cluster: c.Project + "/" + cluster}
}

// Check fails if the cluster's context could not be saved in the kubeconfig. Call it before creating anything.
func Check(a *app.App, cluster string) error {
	if a.Project != v1.DefaultProject {
		cluster = a.Project + "-" + cluster
	}
	return kubeconfig.Find(a.User).Check("wetdock-" + cluster)
}

// Remove removes an owner's entries from the kubeconfig. Their clusters are unusable either way, so a failure is only a warning.
func Remove(a *app.App, owner kubeconfig.Owner) {
	contexts, err := kubeconfig.Find(a.User).Remove(owner)
	for _, name := range contexts {
		a.Report.Linef("Removed context %s from the kubeconfig", name)
	}
	if err != nil {
		a.Report.Warn("wetdock's entries may be left in the kubeconfig: " + err.Error())
	}
}
