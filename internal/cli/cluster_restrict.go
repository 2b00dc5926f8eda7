package cli

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// maxSourceRanges is the management API's limit.
const maxSourceRanges = 64

func (a *App) clusterRestrictCommand() *cobra.Command {
	var from []string
	var off bool
	var wait waitFlags
	cmd := &cobra.Command{
		Use:   "restrict NAME",
		Short: "Limit a cluster's API to source ranges",
		Long: `Let only the given addresses call a cluster's API, and end the connections of all others.
--from replaces the whole list. With neither --from nor --off, this shows the list.
The cluster's own nodes and pods, and programs on the service's host, always may call it.`,
		Example:           "  wetdock cluster restrict prod --from 192.0.2.0/24,198.51.100.7",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			given := cmd.Flags().Changed("from")
			if given && off {
				return usagef("give --from or --off, not both")
			}
			if given && len(from) == 0 {
				return usagef("--from is empty; to lift the limit, use --off")
			}
			ranges, err := sourceRanges("from", from)
			if err != nil {
				return err
			}
			return a.restrictCluster(cmd.Context(), args[0], given || off, ranges, &wait)
		},
	}
	cmd.Flags().StringSliceVar(&from, "from", nil, "the `RANGES` or addresses that may call the API")
	cmd.Flags().BoolVar(&off, "off", false, "let every address call it")
	wait.addTo(cmd)
	return cmd
}

func (a *App) restrictCluster(ctx context.Context, name string, change bool, ranges []string, wait *waitFlags) error {
	c, cluster, err := a.findCluster(ctx, name)
	if err == nil && change {
		want := cluster.DeepCopy()
		want.Spec.Network.APISourceRanges = ranges
		if cluster, err = a.apply(ctx, c, cluster, want, false); err == nil && !wait.noWait {
			cluster, err = a.awaitReady(ctx, c, cluster, wait.timeout, "spec.network.apiSourceRanges")
		}
	}
	if err != nil {
		return err
	}
	if wait.format.json() {
		return printJSON(a.Stdout, clusterForOutput(*cluster))
	}
	who := "from any address"
	if ranges := cluster.Spec.Network.APISourceRanges; len(ranges) > 0 {
		who = "only from " + strings.Join(ranges, ", ") + ", its own nodes and pods, and the service's host"
	}
	verb := "takes"
	if cluster.Status.AcceptedGeneration != cluster.Generation {
		verb = "will take"
	}
	_, err = fmt.Fprintln(a.Stdout, printable(fmt.Sprintf("Cluster %s %s API requests %s.", cluster.Name, verb, who)))
	return err
}

// sourceRanges reads a flag's ranges and single addresses.
func sourceRanges(flag string, texts []string) (ranges []string, _ error) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		p, err := netip.ParsePrefix(text)
		if addr, notAddr := netip.ParseAddr(text); notAddr == nil {
			p, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		switch {
		case err != nil || p.Addr().Is4In6():
			return nil, usagef("--%s: %q is no range such as 192.0.2.0/24, and no address", flag, text)
		case p != p.Masked():
			return nil, usagef("--%s: %v is ambiguous; write %v for the range, or %v for the address", flag, p, p.Masked(), p.Addr())
		case !slices.Contains(ranges, p.String()):
			ranges = append(ranges, p.String())
		}
	}
	if len(ranges) > maxSourceRanges {
		return nil, usagef("--%s has %d ranges; give at most %d", flag, len(ranges), maxSourceRanges)
	}
	return ranges, nil
}
