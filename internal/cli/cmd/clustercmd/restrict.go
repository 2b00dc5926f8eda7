package clustercmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
)

func newRestrictCommand(a *app.App) *cobra.Command {
	var from []string
	var off bool
	var wait cliflag.Wait
	cmd := &cobra.Command{
		Use:   "restrict NAME",
		Short: "Limit a cluster's API to source ranges",
		Long: `Let only the given addresses call a cluster's API, and end the connections of all others.
--from replaces the whole list. With neither --from nor --off, this shows the list.
The cluster's own nodes and pods, and processes on the service's host, may always call it.`,
		Example:           "  wetdock cluster restrict prod --from 192.0.2.0/24,198.51.100.7",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			given := cmd.Flags().Changed("from")
			if given && off {
				return clierr.Usagef("give --from or --off, not both")
			}
			if given && len(from) == 0 {
				return clierr.Usagef("--from is empty; to lift the limit, use --off")
			}
			ranges, err := validate.SourceRanges("from", from)
			if err != nil {
				return err
			}
			return restrictCluster(cmd.Context(), a, args[0], given || off, ranges, &wait)
		},
	}
	cmd.Flags().StringSliceVar(&from, "from", nil, "the `RANGES` or addresses that may call the API")
	cmd.Flags().BoolVar(&off, "off", false, "let every address call it")
	wait.AddTo(cmd)
	return cmd
}

func restrictCluster(ctx context.Context, a *app.App, name string, change bool, ranges []string, wait *cliflag.Wait) error {
	c, cluster, err := a.FindCluster(ctx, name)
	if err == nil && change {
		want := cluster.DeepCopy()
		want.Spec.Network.APISourceRanges = ranges
		cluster, err = clusterops.Apply(ctx, a, c, cluster, want, false)
		if err == nil && !wait.NoWait {
			cluster, err = clusterops.AwaitReady(ctx, a, c, cluster, wait.Timeout, "spec.network.apiSourceRanges")
		}
	}
	if err != nil {
		return err
	}
	if wait.Format.JSON() {
		return output.JSON(a.Stdout, output.CleanCluster(*cluster))
	}
	who := "from any address"
	if ranges := cluster.Spec.Network.APISourceRanges; len(ranges) > 0 {
		who = "only from " + strings.Join(ranges, ", ") + ", its own nodes and pods, and the service's host"
	}
	verb := "takes"
	if cluster.Status.AcceptedGeneration != cluster.Generation {
		verb = "will take"
	}
	_, err = fmt.Fprintln(a.Stdout, output.Printable(fmt.Sprintf("Cluster %s %s API requests %s.", cluster.Name, verb, who)))
	return err
}
