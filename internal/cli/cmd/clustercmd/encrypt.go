package clustercmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newEncryptCommand(a *app.App) *cobra.Command {
	var off bool
	var wait cliflag.Wait
	cmd := &cobra.Command{
		Use:   "encrypt NAME",
		Short: "Encrypt the traffic between a cluster's hosts, or stop",
		Long: `Encrypt all traffic between a cluster's hosts, which is the default.
With --off, joined machines use routes and VXLAN where those work. They are faster, but whoever is on the network
between two machines can read and forge pod traffic, so that needs confirmation.`,
		Example:           "  wetdock cluster encrypt lab --off",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			return encryptCluster(cmd.Context(), a, args[0], off, &wait)
		},
	}
	cmd.Flags().BoolVar(&off, "off", false, "allow unencrypted paths")
	cmd.Flags().BoolVarP(&wait.Yes, "yes", "y", false, "do not ask")
	wait.AddTo(cmd)
	return cmd
}

func encryptCluster(ctx context.Context, a *app.App, name string, off bool, wait *cliflag.Wait) error {
	c, old, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	if off && old.Spec.Network.RelayOnly {
		return fmt.Errorf("cluster %s has spec.network.relayOnly, which forbids unencrypted paths; remove that field first", old.Name)
	}
	if off && old.Spec.Network.Encrypted() {
		if err := a.Confirm(ctx, wait.Yes,
			"lets pod traffic between the joined machines of cluster "+old.Name+" travel unencrypted"); err != nil {
			return err
		}
	}
	want := old.DeepCopy()
	want.Spec.Network.AllowUnencryptedPaths = off
	cluster, err := clusterops.Apply(ctx, a, c, old, want, wait.Yes)
	if err == nil && !wait.NoWait {
		cluster, err = clusterops.AwaitReady(ctx, a, c, cluster, wait.Timeout, "spec.network.allowUnencryptedPaths")
	}
	if err != nil {
		return err
	}
	if wait.Format.JSON() {
		return output.JSON(a.Stdout, output.CleanCluster(*cluster))
	}
	_, err = fmt.Fprintf(a.Stdout, "Traffic between the hosts of cluster %s: %s.\n", cluster.Name, describeEncryption(cluster))
	return err
}

// describeEncryption describes the accepted spec, which is the one that machines follow.
func describeEncryption(c *v1.Cluster) string {
	wanted := c.Spec.Network.Encrypted()
	switch {
	case wanted && c.Status.Accepted != nil && !c.Status.Accepted.Network.Encrypted():
		return "not encrypted yet"
	case wanted:
		return "encrypted"
	}
	return "not encrypted on routes and VXLAN"
}
