// Package poolcmd implements wetdock pool, which manages the address pools of load balancers.
package poolcmd

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterstatus"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

// New returns the pool command.
func New(a *app.App) *cobra.Command {
	return app.Group("pool", "Offer addresses to load balancers",
		newCreateCommand(a), newListCommand(a), newDeleteCommand(a),
		newReservationCommand(a, "reserve", "Keep an address for the project's Service that asks for it with loadBalancerIP", true),
		newReservationCommand(a, "unreserve", "Let an address be handed out again", false))
}

func newListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the address pools, and how much of each is used",
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := a.Connect()
			if err != nil {
				return err
			}
			pools, err := c.Pools(cmd.Context())
			switch {
			case err != nil:
				return err
			case f.JSON():
				return output.Items(a.Stdout, output.CleanObjects(pools, "AddressPool"))
			case len(pools) == 0:
				a.Report.Line("There are no pools. To create one: wetdock pool create NAME --range ADDRESSES --default")
				return nil
			}
			return output.Table(a.Stdout, poolRows(pools, a.Project))
		},
	}
	f.AddTo(cmd)
	return cmd
}

func poolRows(pools []v1.AddressPool, project string) [][]string {
	var granted []*v1.AddressPool
	for i := range pools {
		if pools[i].GrantedTo(project) {
			granted = append(granted, &pools[i])
		}
	}
	rows := [][]string{{"NAME", "TYPE", "RANGE", "USED", "DEFAULT", "VIA", "PROJECTS", ""}}
	for i := range pools {
		p := &pools[i]
		var notes []string
		if message := clusterstatus.NotReadyMessage(p.Status.Conditions); message != "" {
			notes = append(notes, message)
		}
		if p.Status.LocalAddress != "" {
			notes = append(notes, "arrives at "+p.Status.LocalAddress)
		}
		if p.Spec.Quota > 0 {
			notes = append(notes, fmt.Sprint("quota ", p.Spec.Quota))
		}
		for _, r := range p.Spec.Reserved {
			notes = append(notes, r.Address+" is reserved for "+r.Project)
		}
		if len(notes) > 0 {
			rows[0][len(rows[0])-1] = "NOTES"
		}
		rows = append(rows, []string{
			p.Name, strings.ToLower(string(p.Spec.Type)), p.Spec.Range, fmt.Sprintf("%d/%d", p.Status.Used, p.Status.Size),
			output.YesOrNo(v1.DefaultPool(granted, p.Spec.Type) == p), strings.Join(p.Spec.Via, ","),
			strings.Join(p.Spec.Projects, ","), strings.Join(notes, "; "),
		})
	}
	return rows
}

func newDeleteCommand(a *app.App) *cobra.Command {
	var timeout cliflag.Duration
	cmd := &cobra.Command{
		Use: "delete NAME", Aliases: []string{"rm"}, Short: "Delete a pool that no load balancer uses",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			c, err := a.Connect()
			if err != nil {
				return err
			}
			pool, err := c.Pool(ctx, strings.ToLower(args[0]))
			if err != nil {
				return err
			}
			users, err := c.BalancersInPool(ctx, pool.Name)
			if err != nil {
				return err
			}
			if len(users) > 0 {
				first := users[0].Spec
				return fmt.Errorf("pool %s is in use by %s, such as %s of cluster %s at %s; delete those Services, or give them another pool with the annotation %s",
					pool.Name, output.Count(len(users), "load balancer"), first.Service, first.Cluster, first.Address, v1.PoolAnnotation)
			}
			if err := deletePool(ctx, a, c, pool, timeout); err != nil {
				return err
			}
			a.Report.Linef("Pool %s is deleted.", pool.Name)
			return nil
		},
	}
	timeout.AddAsTimeout(cmd)
	return cmd
}

func deletePool(ctx context.Context, a *app.App, c *client.Client, pool *v1.AddressPool, timeout cliflag.Duration) error {
	if err := c.Delete(ctx, pool); err != nil {
		return err
	}
	return awaitPool(ctx, a, c, pool, timeout, "to be deleted", func(seen *v1.AddressPool) bool { return seen == nil })
}

func newReservationCommand(a *app.App, verb, short string, reserve bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME ADDRESS", Short: short,
		RunE: func(cmd *cobra.Command, args []string) error {
			address, err := netip.ParseAddr(strings.TrimSpace(args[1]))
			if err != nil {
				return clierr.Usagef("%.60q is not an address; write it like 192.0.2.7", args[1])
			}
			c, err := a.Connect()
			if err != nil {
				return err
			}
			pool, err := c.ChangePool(cmd.Context(), strings.ToLower(args[0]), func(p *v1.AddressPool) error {
				if r, _ := ipam.ParseRange(p.Spec.Range); !r.Contains(address) {
					return fmt.Errorf("%s is outside the pool %s (%s)", address, p.Name, p.Spec.Range)
				}
				p.Spec.Reserved = slices.DeleteFunc(p.Spec.Reserved, func(r v1.Reservation) bool { return r.Address == address.String() })
				if reserve {
					p.Spec.Reserved = append(p.Spec.Reserved, v1.Reservation{Address: address.String(), Project: a.Project})
				}
				return nil
			})
			if err != nil {
				return err
			}
			err = awaitPool(cmd.Context(), a, c, pool, cliflag.Duration(cliflag.DefaultTimeout),
				"to change", func(seen *v1.AddressPool) bool {
					return seen == nil || seen.Status.ObservedGeneration >= pool.Generation
				})
			if err == nil && reserve {
				a.Report.Linef("%s is reserved. Whoever has it keeps it; after that, only a Service of the project %s with loadBalancerIP: %[1]s gets it.",
					address, a.Project)
			} else if err == nil {
				a.Report.Linef("%s is not reserved.", address)
			}
			return err
		},
	}
}
