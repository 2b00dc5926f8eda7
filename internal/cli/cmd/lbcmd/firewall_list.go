package lbcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
)

func newFirewallListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "list [CLUSTER]", Aliases: []string{"ls"}, Short: "Show who can reach each port of each load balancer, and the rules",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, balancers, err := findBalancers(cmd.Context(), a, args)
			if err != nil {
				return err
			}
			rules, err := allRules(cmd.Context(), c)
			if err != nil {
				return err
			}
			balancers = slices.DeleteFunc(balancers, func(lb v1.LoadBalancer) bool { return lb.Status.Live == nil })
			if f.JSON() {
				return output.Items(a.Stdout,
					slices.Concat(output.CleanObjects(balancers, "LoadBalancer"), output.CleanObjects(rules, "FirewallRule")))
			}
			if len(balancers) == 0 {
				a.Report.Line("Nothing is open: no load balancer has an address.")
			} else if err := output.Table(a.Stdout, accessRows(balancers)); err != nil {
				return err
			}
			if len(rules) == 0 {
				return nil
			}
			fmt.Fprintln(a.Stdout)
			return output.Table(a.Stdout, ruleRows(rules))
		},
	}
	f.AddTo(cmd)
	return cmd
}

// accessRows requires load balancers that have a live status.
func accessRows(balancers []v1.LoadBalancer) [][]string {
	rows := [][]string{{"CLUSTER", "SERVICE", "ADDRESS", "PORT", "BY WAY OF", "FROM", "RULES"}}
	for _, lb := range balancers {
		via := "any link"
		if !lb.Spec.AdmitsAnyLink() {
			via = strings.Join(append([]string{"the host"}, lb.Status.Live.Via...), ", ")
		}
		for _, a := range lb.Status.Live.Access {
			from := strings.Join(a.Sources, ", ")
			if from == "0.0.0.0/0" {
				from = "anyone"
			}
			rows = append(rows, []string{
				lb.Spec.Cluster, lb.Spec.Service, lb.Spec.Address, a.String(), via, cmp.Or(from, "nobody"), strings.Join(a.Rules, ","),
			})
		}
	}
	return rows
}

func ruleRows(rules []v1.FirewallRule) [][]string {
	rows := [][]string{{"RULE", "OWNER", "ACTION", "FROM", "PORTS", "FOR"}}
	for _, r := range rules {
		owner := "project"
		if r.Namespace == v1.SystemNamespace {
			owner = "operator"
		}
		var ports, scope []string
		for _, p := range r.Spec.Ports {
			text := fmt.Sprint(p.Port)
			if p.EndPort > p.Port {
				text += fmt.Sprint("-", p.EndPort)
			}
			ports = append(ports, strings.TrimSuffix(text+"/"+p.Protocol, "/"))
		}
		for _, part := range [][2]string{{"pool", r.Spec.Pool}, {"cluster", r.Spec.Cluster}, {"Service", r.Spec.Service}} {
			if part[1] != "" {
				scope = append(scope, part[0]+" "+part[1])
			}
		}
		rows = append(rows, []string{
			r.Name, owner, strings.ToLower(string(r.Spec.Action)), cmp.Or(strings.Join(r.Spec.Sources, ", "), "anyone"),
			cmp.Or(strings.Join(ports, ","), "all"), cmp.Or(strings.Join(scope, ", "), "all load balancers"),
		})
	}
	return rows
}
