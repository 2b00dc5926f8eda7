package clustercmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
)

func newProtectCommand(a *app.App) *cobra.Command {
	var off bool
	cmd := &cobra.Command{
		Use:               "protect NAME",
		Short:             "Protect a cluster from deletion",
		Long:              "Make the management API refuse to delete a cluster, whoever asks. wetdock down --purge then needs --including with its name.",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, old, err := a.FindCluster(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if old.DeletionTimestamp != nil {
				return fmt.Errorf("cluster %s is already being deleted", old.Name)
			}
			want := old.DeepCopy()
			result := "is protected from deletion"
			want.Spec.DeletionProtection = !off
			if off {
				result = "can be deleted"
			}
			if _, err := c.SaveCluster(cmd.Context(), old, want); err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Stdout, "Cluster %s %s.\n", old.Name, result)
			return err
		},
	}
	cmd.Flags().BoolVar(&off, "off", false, "lift the protection")
	return cmd
}
