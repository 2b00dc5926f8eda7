package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/kube/exposure"
)

func (a *App) lbCommand() *cobra.Command {
	return group("lb", "See the load balancers", a.lbListCommand(), a.lbDefaultCommand())
}

func (a *App) lbListCommand() *cobra.Command {
	var f format
	cmd := &cobra.Command{
		Use: "list [CLUSTER]", Aliases: []string{"ls"}, Short: "List the load balancers, with their backends and traffic",
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, balancers, err := a.findBalancers(cmd.Context(), args)
			switch {
			case err != nil:
				return err
			case f.json():
				return printItems(a.Stdout, forOutput(balancers, "LoadBalancer"))
			case len(balancers) == 0:
				a.report.line("There are no load balancers. A Service of the type LoadBalancer gets one.")
				return nil
			}
			return printTable(a.Stdout, balancerRows(balancers))
		},
	}
	f.addTo(cmd)
	return cmd
}

// findBalancers lists those of the project, or of the cluster that args name.
func (a *App) findBalancers(ctx context.Context, args []string) (c *client.Client, balancers []v1.LoadBalancer, err error) {
	cluster := &v1.Cluster{}
	if len(args) > 0 {
		c, cluster, err = a.findCluster(ctx, args[0])
	} else {
		c, err = a.connect()
	}
	if err == nil {
		balancers, err = c.Balancers(ctx, cluster.Name)
	}
	return c, balancers, err
}

func balancerRows(balancers []v1.LoadBalancer) [][]string {
	rows := [][]string{{"CLUSTER", "SERVICE", "TYPE", "ADDRESS", "VIRTUAL", "PORTS", "NODES", "PODS", "CONNECTIONS", "IN", "OUT", ""}}
	for _, lb := range balancers {
		ports := make([]string, len(lb.Spec.Ports))
		for i, p := range lb.Spec.Ports {
			ports[i] = p.String()
		}
		address, state, message := "pending", make([]string, 5), obstacle(lb.Status.Conditions)
		if live := lb.Status.Live; live != nil {
			address = lb.Spec.Address
			state = []string{
				fmt.Sprintf("%d/%d", len(live.Backends), live.Nodes), "",
				strconv.FormatInt(live.Traffic.Connections, 10), byteSize(live.Traffic.BytesIn), byteSize(live.Traffic.BytesOut),
			}
			if live.Endpoints != nil {
				state[1] = fmt.Sprint(*live.Endpoints)
			}
			message = cmp.Or(message, refusing(live))
		}
		if message != "" {
			rows[0][len(rows[0])-1] = "MESSAGE"
		}
		row := []string{lb.Spec.Cluster, lb.Spec.Service, strings.ToLower(string(lb.Spec.Type)), address, lb.Spec.VirtualAddress, strings.Join(ports, ",")}
		rows = append(rows, append(append(row, state...), message))
	}
	return rows
}

// refusing says why an open load balancer serves nobody.
func refusing(live *v1.Live) string {
	switch {
	case live.Endpoints != nil && *live.Endpoints == 0:
		return "it refuses connections: the Service has no ready pod"
	case len(live.Backends) == 0:
		return "it refuses connections: no node is in rotation"
	}
	return ""
}

func byteSize(n int64) string {
	size := float64(n)
	for _, unit := range []string{"kB", "MB", "GB", "TB"} {
		if size /= 1000; n >= 1000 && (size < 1000 || unit == "TB") {
			return fmt.Sprintf("%.1f%s", size, unit)
		}
	}
	return fmt.Sprint(n, "B")
}

func (a *App) lbDefaultCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "default [internal|external]",
		Short:             "Show or set the kind of the project's new load balancers that state none",
		ValidArgsFunction: cobra.FixedCompletions([]string{string(exposure.Internal), string(exposure.External)}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			kind := choice{allowed: []string{string(exposure.Internal), string(exposure.External)}}
			if len(args) > 0 {
				if err := kind.Set(args[0]); err != nil {
					return usagef("%.40q is no kind of load balancer; %v", args[0], err)
				}
			}
			c, err := a.connect()
			if err != nil {
				return err
			}
			if len(args) > 0 {
				if err = c.NoteOnProject(cmd.Context(), exposure.Annotation, kind.value); err == nil {
					a.report.linef("New load balancers of the project %s are %s unless they say otherwise. Those that exist stay as they are.", a.project, kind.value)
				}
				return err
			}
			notes, err := c.ProjectNotes(cmd.Context())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.Stdout, exposure.Default(notes))
			return err
		},
	}
}
