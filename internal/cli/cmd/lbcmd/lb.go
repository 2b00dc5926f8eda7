// Package lbcmd implements wetdock lb and wetdock firewall.
package lbcmd

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/kube/exposure"
)

// NewLB returns the lb command.
func NewLB(a *app.App) *cobra.Command {
	return app.Group("lb", "Inspect the load balancers", newListCommand(a), newDefaultCommand(a))
}

func newListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "list [CLUSTER]", Aliases: []string{"ls"}, Short: "List the load balancers, with their backends and traffic",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			_, balancers, err := findBalancers(cmd.Context(), a, args)
			switch {
			case err != nil:
				return err
			case f.JSON():
				return output.Items(a.Stdout, output.CleanObjects(balancers, "LoadBalancer"))
			case len(balancers) == 0:
				a.Report.Line("There are no load balancers. A Service of the type LoadBalancer gets one.")
				return nil
			}
			return output.Table(a.Stdout, balancerRows(balancers))
		},
	}
	f.AddTo(cmd)
	return cmd
}

// findBalancers lists the load balancers of the project, or of the cluster that args name.
func findBalancers(ctx context.Context, a *app.App, args []string) (c *client.Client, balancers []v1.LoadBalancer, err error) {
	cluster := &v1.Cluster{}
	if len(args) > 0 {
		c, cluster, err = a.FindCluster(ctx, args[0])
	} else {
		c, err = a.Connect()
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
		address := "pending"
		state := make([]string, 5)
		message := clusterstatus.NotReadyMessage(lb.Status.Conditions)
		if live := lb.Status.Live; live != nil {
			address = lb.Spec.Address
			state = []string{
				fmt.Sprintf("%d/%d", len(live.Backends), live.Nodes), "",
				strconv.FormatInt(live.Traffic.Connections, 10), byteSize(live.Traffic.BytesIn), byteSize(live.Traffic.BytesOut),
			}
			if live.Endpoints != nil {
				state[1] = fmt.Sprint(*live.Endpoints)
			}
			message = cmp.Or(message, describeNoBackends(live))
		}
		if message != "" {
			rows[0][len(rows[0])-1] = "MESSAGE"
		}
		row := []string{
			lb.Spec.Cluster, lb.Spec.Service, strings.ToLower(string(lb.Spec.Type)),
			address, lb.Spec.VirtualAddress, strings.Join(ports, ","),
		}
		rows = append(rows, append(append(row, state...), message))
	}
	return rows
}

// describeNoBackends explains why a live load balancer refuses connections. It returns "" if it has backends.
func describeNoBackends(live *v1.Live) string {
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
		size /= 1000
		if n >= 1000 && (size < 1000 || unit == "TB") {
			return fmt.Sprintf("%.1f%s", size, unit)
		}
	}
	return fmt.Sprint(n, "B")
}

func newDefaultCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use:   "default [internal|external]",
		Short: "Show or set the kind of the project's new load balancers that state none",
		ValidArgsFunction: cobra.FixedCompletions([]string{string(exposure.Internal), string(exposure.External)},
			cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			kind := cliflag.Choice{Allowed: []string{string(exposure.Internal), string(exposure.External)}}
			if len(args) > 0 {
				if err := kind.Set(args[0]); err != nil {
					return clierr.Usagef("%.40q is not a kind of load balancer; %v", args[0], err)
				}
			}
			c, err := a.Connect()
			if err != nil {
				return err
			}
			if len(args) > 0 {
				if err = c.AnnotateProject(cmd.Context(), exposure.Annotation, kind.Value); err == nil {
					a.Report.Linef("New load balancers of the project %s are %s unless they say otherwise. Those that exist stay as they are.",
						a.Project, kind.Value)
				}
				return err
			}
			annotations, err := c.ProjectAnnotations(cmd.Context())
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(a.Stdout, exposure.Default(annotations))
			return err
		},
	}
}
