package nodecmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
)

func newRemoveCommand(a *app.App) *cobra.Command {
	var o cliflag.Remove
	cmd := &cobra.Command{
		Use:     "remove CLUSTER NAME",
		Aliases: []string{"rm"},
		Short:   "Drain a node and remove it",
		Long: `Drain a node and remove it. A joined machine keeps its data.
A local machine is replaced by a new one; to have fewer, use wetdock cluster scale. Of its volumes, those whose
reclaim policy is Delete are erased, and the others move to the new machine.`,
		ValidArgsFunction: a.CompleteClusterAndNode,
		RunE: func(cmd *cobra.Command, args []string) error {
			return removeNode(cmd.Context(), a, args[0], args[1], &o)
		},
	}
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&o.Force, "force", false, "skip the drain")
	o.Timeout.AddAsTimeout(cmd)
	return cmd
}

func removeNode(ctx context.Context, a *app.App, clusterName, node string, o *cliflag.Remove) error {
	c, cluster, err := a.FindCluster(ctx, clusterName)
	if err != nil {
		return err
	}
	machine, err := c.Machine(ctx, cluster.Name, node)
	if err != nil {
		return err
	}
	node = machine.Spec.NodeName
	local := machine.Spec.Type == v1.MachineLocal
	replaced := local && cluster.Status.LocalNodes <= cluster.Spec.Nodes
	if local {
		held, err := clusterops.VolumesOn(ctx, c, func(v v1.VolumeSpec) bool { return v.MachineID == machine.Spec.ID })
		if err != nil {
			return err
		}
		if err := a.Confirm(ctx, o.Yes, held.AppendTo("deletes local node "+node+" with its files")); err != nil {
			return err
		}
		if err := c.ConfirmVolumeLoss(ctx, cluster, held.Names()); err != nil {
			return err
		}
	}
	if o.Force {
		if err := c.SetForceDelete(ctx, machine); err != nil {
			return err
		}
	}
	if err := c.Delete(ctx, machine); err != nil {
		return err
	}
	a.Report.Linef("Removing node %s", node)
	check := a.CommandLine("node list %s", cluster.Name)
	if !o.Force {
		check += ", or add --force to skip the drain"
	}
	err = a.Report.Await(ctx, o.Timeout, "node "+node+" to be deleted", check, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchMachine(ctx, machine, client.Watcher[*v1.Machine]{OnError: w.ShowRetry, OnChange: func(seen *v1.Machine) (bool, error) {
			if seen != nil {
				w.Show(cmp.Or(clusterstatus.NotReadyMessage(seen.Status.Conditions), "waiting for the service"))
			}
			return seen == nil, nil
		}})
	})
	if err != nil {
		return err
	}
	after := "To clean the machine, run there: sudo wetdock node leave"
	if replaced {
		after = "A new local node takes its place."
	} else if local {
		after = "The cluster is being scaled down, so none takes its place."
	}
	_, err = fmt.Fprintf(a.Stdout, "Node %s is removed. %s\n", output.OneLine(node), after)
	return err
}
