package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
)

// waitFlags are the flags of the commands that bring a cluster to Ready.
type waitFlags struct {
	timeout span
	noWait  bool
	yes     bool // where the change may destroy data
	format  format
	asked   []string // the paths of the fields that the command sets
}

func (f *waitFlags) addTo(cmd *cobra.Command) {
	f.timeout.addAsTimeout(cmd)
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "return once the change is recorded")
	f.format.addTo(cmd)
}

// deliver waits for a cluster, and merges its context into the user's kubeconfig.
func (a *App) deliver(ctx context.Context, c *client.Client, cluster *v1.Cluster, f *waitFlags, use bool) (_ *v1.Cluster, merged kubeconfig.Merged, err error) {
	if !f.noWait {
		cluster, err = a.awaitReady(ctx, c, cluster, f.timeout, f.asked...)
	}
	// If only the nodes fail, kubectl is the way to find out why.
	serves := meta.IsStatusConditionTrue(cluster.Status.Conditions, v1.ConditionControlPlaneReady)
	switch {
	case err != nil && serves && ctx.Err() == nil:
		_, _ = a.merge(ctx, c, cluster, use)
	case err != nil, cluster.Spec.Stopped:
	case serves || !f.noWait:
		if merged, err = a.merge(ctx, c, cluster, use); err != nil {
			err = fmt.Errorf("cluster %s is running, but its context was not saved: %w\n%s prints it", cluster.Name, err, a.command("cluster kubeconfig %s", cluster.Name))
		}
	default:
		a.report.linef("Not waiting. %s waits for it, and adds its context to your kubeconfig.", a.command("up %s", cluster.Name))
	}
	return cluster, merged, err
}

func (a *App) merge(ctx context.Context, c *client.Client, cluster *v1.Cluster, use bool) (kubeconfig.Merged, error) {
	source, err := clusterKubeconfig(ctx, c, cluster)
	if err == nil {
		source, err = a.reachableFromHere(ctx, source, c.FrontDoor())
	}
	if err != nil {
		return kubeconfig.Merged{}, err
	}
	merged, err := kubeconfig.Find(a.user).Merge(source, ownerOf(c, cluster.Name), use)
	if err == nil && merged.Displaced {
		a.report.warn(fmt.Sprintf("%s had other entries named %s; they are replaced", merged.Path, merged.Context))
	}
	return merged, err
}

func ownerOf(c *client.Client, cluster string) kubeconfig.Owner {
	return kubeconfig.Owner{Service: c.Service, Cluster: c.Project + "/" + cluster}
}

// checkKubeconfig refuses, before anything is made, a kubeconfig that the cluster's context could not go into.
func (a *App) checkKubeconfig(cluster string) error {
	if a.project != v1.DefaultProject {
		cluster = a.project + "-" + cluster
	}
	return kubeconfig.Find(a.user).Check("wetdock-" + cluster)
}

// printResult ends a command that changed a cluster.
func (a *App) printResult(cluster *v1.Cluster, merged kubeconfig.Merged, f *waitFlags) error {
	if f.format.json() {
		return printJSON(a.Stdout, clusterForOutput(*cluster))
	}
	text := fmt.Sprintf("Cluster %s is on its way.", cluster.Name)
	if stateOf(cluster).phase == phaseStopped {
		text = fmt.Sprintf("Cluster %s is stopped. To start it: %s", cluster.Name, a.command("cluster start %s", cluster.Name))
	} else if stateOf(cluster).phase == phaseReady {
		text = fmt.Sprintf("Cluster %s is ready: Kubernetes %s, %s.", cluster.Name, oneLine(cluster.Status.Version), count(cluster.Status.Nodes, "node"))
		if cluster.Status.Nodes == 0 {
			text += "\nNothing can run yet. " + a.nodeHint(cluster.Name)
		}
	}
	if merged.Current {
		text += fmt.Sprintf("\n%s is the current context in %s.", merged.Context, merged.Path)
	} else if merged.Path != "" {
		text += fmt.Sprintf("\nTo use it: kubectl config use-context %s", merged.Context)
	}
	_, err := fmt.Fprintln(a.Stdout, printable(text))
	return err
}

// nodeHint says how a cluster gets a node. Someone who has signed in has local ones only by a quota.
func (a *App) nodeHint(cluster string) string {
	scale, join := a.command("cluster scale %s --nodes 1", cluster), a.command("node token %s", cluster)
	if a.installed {
		return fmt.Sprintf("Join a machine with %s.", join)
	}
	if a.usual != "" {
		return fmt.Sprintf("Join a machine with %s or, if the project has a quota of local nodes, run %s.", join, scale)
	}
	return fmt.Sprintf("Add nodes with %s, or join a machine with %s.", scale, join)
}
