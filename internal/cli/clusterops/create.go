package clusterops

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/cli/output"
)

// AwaitAndSaveContext waits for a cluster, and merges its context into the user's kubeconfig.
func AwaitAndSaveContext(
	ctx context.Context, a *app.App, c *client.Client, cluster *v1.Cluster, f *cliflag.Wait, use bool,
) (_ *v1.Cluster, merged kubeconfig.Merged, err error) {
	if !f.NoWait {
		cluster, err = AwaitReady(ctx, a, c, cluster, f.Timeout, f.RequestedFields...)
	}
	// If only the nodes fail, the user needs kubectl to find out why.
	serves := meta.IsStatusConditionTrue(cluster.Status.Conditions, v1.ConditionControlPlaneReady)
	switch {
	case err != nil && serves && ctx.Err() == nil:
		_, _ = kubecontext.Merge(ctx, a, c, cluster, use)
	case err != nil, cluster.Spec.Stopped:
	case serves || !f.NoWait:
		merged, err = kubecontext.Merge(ctx, a, c, cluster, use)
		if err != nil {
			err = fmt.Errorf("cluster %s is running, but its context was not saved: %w\n%s prints it",
				cluster.Name, err, a.CommandLine("cluster kubeconfig %s", cluster.Name))
		}
	default:
		a.Report.Linef("Not waiting. %s waits for it, and adds its context to your kubeconfig.", a.CommandLine("up %s", cluster.Name))
	}
	return cluster, merged, err
}

// PrintResult prints the result of a command that changed a cluster.
func PrintResult(a *app.App, cluster *v1.Cluster, merged kubeconfig.Merged, f *cliflag.Wait) error {
	if f.Format.JSON() {
		return output.JSON(a.Stdout, output.CleanCluster(*cluster))
	}
	text := fmt.Sprintf("Cluster %s is not ready yet.", cluster.Name)
	if clusterstatus.Of(cluster).Phase == v1.PhaseStopped {
		text = fmt.Sprintf("Cluster %s is stopped. To start it: %s", cluster.Name, a.CommandLine("cluster start %s", cluster.Name))
	} else if clusterstatus.Of(cluster).Phase == v1.PhaseReady {
		text = fmt.Sprintf("Cluster %s is ready: Kubernetes %s, %s.", cluster.Name,
			output.OneLine(cluster.Status.Version), output.Count(cluster.Status.Nodes, "node"))
		if cluster.Status.Nodes == 0 {
			text += "\nNothing can run yet. " + NodeHint(a, cluster.Name)
		}
	}
	if merged.Current {
		text += fmt.Sprintf("\n%s is the current context in %s.", merged.Context, merged.Path)
	} else if merged.Path != "" {
		text += fmt.Sprintf("\nTo use it: kubectl config use-context %s", merged.Context)
	}
	_, err := fmt.Fprintln(a.Stdout, output.Printable(text))
	return err
}

// NodeHint explains how to add a node to a cluster. A signed-in user can add local nodes only if the project has a quota for them.
func NodeHint(a *app.App, cluster string) string {
	scale := a.CommandLine("cluster scale %s --nodes 1", cluster)
	join := a.CommandLine("node token %s", cluster)
	if a.OnKubernetes {
		return fmt.Sprintf("Join a machine with %s.", join)
	}
	if a.DefaultProject != "" {
		return fmt.Sprintf("Join a machine with %s or, if the project has a quota of local nodes, run %s.", join, scale)
	}
	return fmt.Sprintf("Add nodes with %s, or join a machine with %s.", scale, join)
}

// Create creates a cluster, waits for it, saves its context and prints the result.
func Create(ctx context.Context, a *app.App, want *v1.Cluster, wait *cliflag.Wait) error {
	if !wait.NoWait {
		if err := kubecontext.Check(a, want.Name); err != nil {
			return err
		}
	}
	c, err := a.Connect()
	if err != nil {
		return err
	}
	cluster, err := Apply(ctx, a, c, nil, want, false)
	if err != nil {
		return err
	}
	cluster, merged, err := AwaitAndSaveContext(ctx, a, c, cluster, wait, false)
	if err != nil {
		return err
	}
	return PrintResult(a, cluster, merged, wait)
}
