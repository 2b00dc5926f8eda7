package poolcmd

import (
	"context"
	"errors"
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
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/kube/condition"
	"github.com/wetdock/wetdock/internal/network/edge"
	"github.com/wetdock/wetdock/internal/network/ipam"
)

type poolOptions struct {
	spec     v1.AddressPoolSpec
	internal bool
	timeout  cliflag.Duration
}

func newCreateCommand(a *app.App) *cobra.Command {
	var o poolOptions
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Offer a range of addresses to load balancers",
		Long: `Offer a range of IPv4 addresses to load balancers. Addresses on one of the host's networks are announced
there; any others must be routed to the host. The host's own address can be pooled too: Services
then share it port by port, and the host keeps the ports that it listens on.`,
		Example: `  wetdock pool create public --range 203.0.113.16/28 --default
  wetdock pool create office --range 192.168.1.200-192.168.1.220 --internal --via eth1 --default
  wetdock pool create only --range 203.0.113.7 --local-address 10.0.0.5 --default`,
		RunE: func(cmd *cobra.Command, args []string) error {
			pool, err := o.pool(args[0], a.Project)
			if err != nil {
				return err
			}
			return createPool(cmd.Context(), a, pool, o.timeout)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.spec.Range, "range", "", "the `ADDRESSES`: a network, FIRST-LAST, or one address")
	flags.BoolVar(&o.internal, "internal", false, "admit only the cluster, the host and the links of --via")
	flags.StringSliceVar(&o.spec.Via, "via", nil, "a `LINK` of the host by which an internal pool may be reached; may be repeated")
	flags.BoolVar(&o.spec.Default, "default", false, "make it the pool of its kind for new Services that name none")
	flags.StringSliceVar(&o.spec.Projects, "grant", nil,
		"a `PROJECT` that may use it, or * for all; may be repeated (default: that of --project)")
	flags.Int32Var(&o.spec.Quota, "quota", 0, "let each project hold at most `N` of its addresses")
	flags.StringVar(&o.spec.LocalAddress, "local-address", "", "behind one-to-one NAT, the host's own `ADDRESS` at which the packets arrive")
	o.timeout.AddAsTimeout(cmd)
	return cmd
}

func (o poolOptions) pool(name, project string) (*v1.AddressPool, error) {
	p := &v1.AddressPool{Spec: o.spec}
	p.Name = name
	p.Spec.Type = v1.External
	if err := validate.Name("pool", name, validate.MaxName); err != nil {
		return nil, err
	}
	if o.spec.Range == "" {
		return nil, clierr.Usagef("--range is missing; write it like 192.0.2.16/28 or 192.0.2.10-192.0.2.20")
	}
	r, err := ipam.ParseRange(o.spec.Range)
	if err != nil {
		return nil, clierr.Usagef("--range: %v", err)
	}
	p.Spec.Range = ipam.FormatRange(r)
	if o.internal {
		p.Spec.Type = v1.Internal
	} else if len(o.spec.Via) > 0 {
		return nil, clierr.Usagef("--via needs --internal; an external pool is reached by every link")
	}
	for _, link := range o.spec.Via {
		if !edge.LinkPattern.MatchString(link) {
			return nil, clierr.Usagef("--via %.40q is not a link's name; see ip link on the service's host", link)
		}
	}
	if local, err := netip.ParseAddr(o.spec.LocalAddress); o.spec.LocalAddress != "" && (err != nil || !local.Is4()) {
		return nil, clierr.Usagef("--local-address %.60q is not an IPv4 address", o.spec.LocalAddress)
	}
	if o.spec.Quota < 0 {
		return nil, clierr.Usagef("--quota must be 1 or more")
	}
	if len(p.Spec.Projects) == 0 {
		p.Spec.Projects = []string{project}
	}
	for _, granted := range p.Spec.Projects {
		if err := validate.Name("project", granted, validate.MaxName); err != nil && granted != v1.AllProjects {
			return nil, err
		}
	}
	p.Spec.Via, p.Spec.Projects = distinct(p.Spec.Via), distinct(p.Spec.Projects)
	return p, nil
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

func createPool(ctx context.Context, a *app.App, pool *v1.AddressPool, timeout cliflag.Duration) error {
	c, err := a.Connect()
	if err != nil {
		return err
	}
	for _, project := range pool.Spec.Projects {
		if project == v1.AllProjects {
			continue
		}
		if _, err := c.FindProject(ctx, project); err != nil {
			return err
		}
	}
	if err := c.CreatePool(ctx, pool); err != nil {
		return err
	}
	var refusal error
	err = awaitPool(ctx, a, c, pool, timeout, "to be accepted", func(seen *v1.AddressPool) bool {
		if seen == nil {
			return true
		}
		pool = seen
		if !seen.Status.Accepted && seen.Status.ObservedGeneration == seen.Generation {
			refusal = errors.New(condition.Of(seen.Status.Conditions, v1.ConditionReady).Message)
		}
		return seen.Status.ObservedGeneration == seen.Generation
	})
	if err != nil {
		return err
	}
	if refusal != nil {
		return errors.Join(refusal, deletePool(ctx, a, c, pool, timeout))
	}
	use := "Services choose it with the annotation " + v1.PoolAnnotation + ": " + pool.Name
	if pool.Spec.Default {
		use = "New " + strings.ToLower(string(pool.Spec.Type)) + " load balancers use it"
		if err := clearOldDefaults(ctx, c, pool); err != nil {
			return err
		}
	}
	a.Report.Linef("Pool %s has %s. %s.", pool.Name, countAddresses(pool.Status.Size), use)
	return nil
}

func countAddresses(n int32) string {
	if n == 1 {
		return "1 address"
	}
	return fmt.Sprint(n, " addresses")
}

// clearOldDefaults clears the default flag of each earlier default pool that next replaces in all of that pool's projects.
func clearOldDefaults(ctx context.Context, c *client.Client, next *v1.AddressPool) error {
	pools, err := c.Pools(ctx)
	for _, p := range pools {
		stays := slices.ContainsFunc(p.Spec.Projects, func(project string) bool { return !next.GrantedTo(project) })
		if p.Spec.Default && p.Spec.Type == next.Spec.Type && p.Name != next.Name && !stays {
			_, failure := c.ChangePool(ctx, p.Name, func(p *v1.AddressPool) error {
				p.Spec.Default = false
				return nil
			})
			err = errors.Join(err, failure)
		}
	}
	return err
}

func awaitPool(
	ctx context.Context, a *app.App, c *client.Client, pool *v1.AddressPool, timeout cliflag.Duration, goal string, done func(*v1.AddressPool) bool,
) error {
	return a.Report.Await(ctx, timeout, "pool "+pool.Name+" "+goal, "wetdock pool list", func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchPool(ctx, pool, client.Watcher[*v1.AddressPool]{
			OnError: w.ShowRetry, OnChange: func(seen *v1.AddressPool) (bool, error) { return done(seen), nil },
		})
	})
}
