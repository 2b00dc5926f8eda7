// Package volumecmd implements wetdock volume.
package volumecmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
)

// New returns the volume command.
func New(a *app.App) *cobra.Command {
	return app.Group("volume", "List volumes, and delete those that were kept", newListCommand(a), newDeleteCommand(a))
}

func newListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:     "list [CLUSTER]",
		Aliases: []string{"ls"},
		Short:   "List volumes, with those that have outlived their node or cluster",
		Long: `List the project's volumes, or those of one cluster, which may have been deleted.
On a machine that has left its cluster, it lists the volumes that the machine has kept.`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, all, err := listVolumes(cmd.Context(), a)
			if err != nil {
				return err
			}
			whose := "Project " + a.Project
			if len(args) > 0 {
				name := strings.ToLower(args[0])
				all = slices.DeleteFunc(all, func(v v1.Volume) bool { return v.Spec.Cluster != name })
				if len(all) == 0 {
					if _, _, err := a.FindCluster(cmd.Context(), name); err != nil {
						return err
					}
				}
				whose = "Cluster " + name
			}
			switch {
			case f.JSON():
				return output.Items(a.Stdout, output.CleanObjects(all, "Volume"))
			case len(all) == 0:
				a.Report.Line(whose + " has no volumes.")
				return nil
			}
			return output.Table(a.Stdout, volumeRows(all, time.Now()))
		},
	}
	f.AddTo(cmd)
	return cmd
}

// listVolumes lists the volumes that the service knows, and those that this machine has kept.
// If the machine has kept any, listVolumes works without a service.
func listVolumes(ctx context.Context, a *app.App) (c *client.Client, all []v1.Volume, err error) {
	here, errHere := localVolumes()
	c, err = a.Connect()
	if err == nil {
		all, err = c.Volumes(ctx)
	}
	if _, absent := errors.AsType[*client.NoServiceError](err); absent && (len(here) > 0 || errHere != nil) {
		return nil, here, errHere
	}
	for _, v := range here {
		if !slices.ContainsFunc(all, func(known v1.Volume) bool { return isKeptAt(&known, v.Status.Path) }) {
			all = append(all, v)
		}
	}
	return c, all, err
}

func volumeRows(all []v1.Volume, now time.Time) [][]string {
	rows := [][]string{{"NAME", "CLUSTER", "NODE", "CLAIM", "POLICY", "STATE", "AGE", ""}}
	for i := range all {
		v := &all[i]
		state := string(v.Status.Phase)
		where := ""
		if v.DeletionTimestamp != nil {
			state = "Deleting"
		}
		if v.Status.Phase != v1.VolumeBound && v.Status.Path != "" {
			rows[0][len(rows[0])-1] = "DIRECTORY"
			where = v.Status.Path
			if v.Spec.MachineType == v1.MachineJoined && v.Spec.NodeName != "" {
				where = v.Spec.NodeName + ":" + where
			}
		}
		rows = append(rows, []string{
			v.Name, v.Spec.Cluster, v.Spec.NodeName, v.Status.Claim, string(v.Status.ReclaimPolicy),
			state, output.Age(v.CreationTimestamp.Time, now), where,
		})
	}
	return rows
}

func newDeleteCommand(a *app.App) *cobra.Command {
	var o cliflag.Remove
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"rm"},
		Short:   "Erase a volume that no claim uses",
		Long: `Erase a volume that no claim uses, whatever its reclaim policy.
For one on a joined machine that is no longer in a cluster, run this on that machine, with sudo.`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return a.Complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
				all, _ := c.Volumes(ctx) // Completion shows no errors.
				for i := range all {
					if len(args) == 0 && all[i].Status.Phase != v1.VolumeBound {
						names = append(names, all[i].Name)
					}
				}
				return names
			})
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return deleteVolume(cmd.Context(), a, strings.ToLower(args[0]), &o)
		},
	}
	cmd.Flags().BoolVarP(&o.Yes, "yes", "y", false, "do not ask")
	o.Timeout.AddAsTimeout(cmd)
	return cmd
}

func deleteVolume(ctx context.Context, a *app.App, name string, o *cliflag.Remove) error {
	c, all, err := listVolumes(ctx, a)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(v v1.Volume) bool { return v.Name == name })
	if i < 0 {
		return fmt.Errorf("there is no volume %.80q; see %s", name, a.CommandLine("volume list"))
	}
	v := &all[i]
	if v.Status.Phase == v1.VolumeBound {
		return fmt.Errorf("volume %s is in use; first delete its claim, %s, in cluster %s", name, v.Status.Claim, v.Spec.Cluster)
	}
	here, _ := localVolumes() // Volumes that this user cannot read cannot be erased here either.
	isHere := slices.ContainsFunc(here, func(kept v1.Volume) bool { return isKeptAt(v, kept.Status.Path) })
	consequence := "erases the data of volume " + describeVolume(v)
	result := "Volume " + name + " is deleted."
	if isKeptAt(v, v.Status.Path) && !isHere {
		consequence = "takes volume " + describeVolume(v) + " off the list"
		result = fmt.Sprintf("Volume %s is off the list. Its data is on a machine that has left; to erase it, run there: sudo wetdock volume delete %s",
			name, v.Spec.PersistentVolume)
	}
	if err := a.Confirm(ctx, o.Yes, consequence); err != nil {
		return err
	}
	if isHere {
		if err := eraseLocalVolume(v.Spec.PersistentVolume); err != nil {
			return err
		}
	}
	if v.UID != "" {
		if err := awaitVolumeDeletion(ctx, a, c, v, o.Timeout); err != nil {
			return err
		}
	}
	_, err = fmt.Fprintln(a.Stdout, output.Printable(result))
	return err
}

func awaitVolumeDeletion(ctx context.Context, a *app.App, c *client.Client, v *v1.Volume, timeout cliflag.Duration) error {
	if err := c.Delete(ctx, v); err != nil {
		return err
	}
	goal := "volume " + v.Name + " to be deleted"
	check := a.CommandLine("volume list")
	return a.Report.Await(ctx, timeout, goal, check, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchVolume(ctx, v, client.Watcher[*v1.Volume]{OnError: w.ShowRetry, OnChange: func(seen *v1.Volume) (bool, error) {
			if seen != nil && v.Spec.MachineType == v1.MachineJoined {
				w.Show("waiting for the agent on " + v.Spec.NodeName + ", which must be connected")
			}
			return seen == nil, nil
		}})
	})
}

func describeVolume(v *v1.Volume) string {
	if v.Status.Claim == "" {
		return v.Name
	}
	return fmt.Sprintf("%s (%s in cluster %s)", v.Name, v.Status.Claim, cmp.Or(v.Spec.Cluster, "unknown"))
}
