package lbcmd

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/validate"
)

// NewFirewall returns the firewall command.
func NewFirewall(a *app.App) *cobra.Command {
	return app.Group("firewall", "Restrict who may reach load balancers",
		newRuleCommand(a, v1.Allow, "Admit only these sources and ports, and what other allows name",
			"wetdock firewall allow --cluster dev --from 192.0.2.0/24 --port 443/tcp"),
		newRuleCommand(a, v1.Deny, "Block these sources from these ports",
			"wetdock firewall deny --pool public --port 3306,5432"),
		newFirewallListCommand(a), newFirewallRemoveCommand(a))
}

type ruleOptions struct {
	name, pool, cluster, service string
	sources, ports               []string
}

func newRuleCommand(a *app.App, action v1.FirewallAction, short, example string) *cobra.Command {
	var o ruleOptions
	cmd := &cobra.Command{
		Use: strings.ToLower(string(action)), Short: short, Example: "  " + example,
		Long: short + `.

A rule only narrows what a Service asks for, and acts on open connections too. It is the project's,
for all its load balancers unless --cluster or --service says less. With --pool it is the operator's,
for that pool in every project. Once an allow applies to a load balancer, all that no allow of the
same owner names is closed, other ports too. A deny always wins.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := rejectEmptyFlags(cmd); err != nil {
				return err
			}
			rule, err := o.rule(action, a.Project)
			if err != nil {
				return err
			}
			return addRule(cmd.Context(), a, rule)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&o.sources, "from", nil, "a `SOURCE`: an IPv4 network or address; may be repeated (default: all)")
	flags.StringSliceVar(&o.ports, "port", nil, "a `PORT`, such as 443, 53/udp or 8000-8100/tcp; may be repeated (default: all)")
	flags.StringVar(&o.pool, "pool", "", "make it the operator's rule for this `POOL`")
	flags.StringVar(&o.cluster, "cluster", "", "only for this `CLUSTER`")
	flags.StringVar(&o.service, "service", "", "only for this `NAMESPACE/NAME`")
	flags.StringVar(&o.name, "name", "", "the rule's `NAME` (default: made from its content)")
	_ = cmd.RegisterFlagCompletionFunc("cluster", a.CompleteCluster)
	return cmd
}

// rejectEmptyFlags catches a script's unset variable. That matters here because an omitted flag means "all".
func rejectEmptyFlags(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(f *pflag.Flag) {
		if value := f.Value.String(); value == "" || value == "[]" {
			err = clierr.Usagef("--%s is empty; give it a value, or leave it out", f.Name)
		}
	})
	return err
}

func (o ruleOptions) rule(action v1.FirewallAction, project string) (*v1.FirewallRule, error) {
	r := &v1.FirewallRule{Spec: v1.FirewallRuleSpec{
		Action: action, Pool: strings.ToLower(o.pool), Cluster: strings.ToLower(o.cluster), Service: strings.ToLower(o.service),
	}}
	r.Namespace = project
	switch {
	case len(o.sources)+len(o.ports) == 0:
		return nil, clierr.Usagef("give --from, --port or both; for every source, write --from 0.0.0.0/0")
	case o.pool != "" && o.cluster+o.service != "":
		return nil, clierr.Usagef("a rule is either the operator's, with --pool, or the project's, with --cluster and --service")
	case o.service != "" && !regexp.MustCompile(`^[a-z0-9-]{1,63}/[a-z0-9-]{1,63}$`).MatchString(r.Spec.Service):
		return nil, clierr.Usagef("--service %.130q must be NAMESPACE/NAME, as wetdock lb list shows it", o.service)
	case o.pool != "":
		r.Namespace = v1.SystemNamespace
	}
	for _, text := range o.sources {
		source, err := parseSource(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		r.Spec.Sources = append(r.Spec.Sources, source.String())
	}
	for _, text := range o.ports {
		ports, ok := parsePorts(strings.TrimSpace(text))
		if !ok {
			return nil, clierr.Usagef("--port %.40q is not a port from 1 to 65535; write it like 443, 53/udp or 8000-8100/tcp", text)
		}
		r.Spec.Ports = append(r.Spec.Ports, ports)
	}
	r.Name = o.name
	if r.Name == "" {
		r.Name = fmt.Sprintf("%s-%.3x", strings.ToLower(string(action)), sha256.Sum256(fmt.Append(nil, r.Spec)))
	}
	return r, validate.Name("rule", r.Name, validate.MaxName)
}

func parseSource(text string) (netip.Prefix, error) {
	full := text
	if !strings.Contains(text, "/") {
		full += "/32"
	}
	p, err := netip.ParsePrefix(full)
	if err != nil || !p.Addr().Is4() {
		return p, clierr.Usagef("--from %.60q is not an IPv4 network or address; write it like 192.0.2.0/24 or 192.0.2.7", text)
	}
	if p != p.Masked() {
		return p, clierr.Usagef("--from %s does not start at its first address; write %s, or %s for that one address",
			p, p.Masked(), p.Addr())
	}
	return p, nil
}

func parsePorts(text string) (r v1.PortRange, ok bool) {
	numbers, protocol, named := strings.Cut(strings.ToUpper(text), "/")
	first, last, several := strings.Cut(numbers, "-")
	if !several {
		last = first
	}
	from, errFrom := strconv.ParseUint(first, 10, 16)
	to, errTo := strconv.ParseUint(last, 10, 16)
	r.Protocol = protocol
	r.Port = int32(from)
	if to > from {
		r.EndPort = int32(to)
	}
	return r, errFrom == nil && errTo == nil && 0 < from && from <= to && (!named || protocol == "TCP" || protocol == "UDP")
}

// addRule creates a rule.
// It rejects a pool or cluster that does not exist, because with a misspelt name the intended one would seem protected and stay open.
func addRule(ctx context.Context, a *app.App, rule *v1.FirewallRule) error {
	c, err := a.Connect()
	if err == nil && rule.Spec.Pool != "" {
		_, err = c.Pool(ctx, rule.Spec.Pool)
	}
	if err == nil && rule.Spec.Cluster != "" {
		var cluster *v1.Cluster
		cluster, err = c.Cluster(ctx, rule.Spec.Cluster)
		if err == nil { // The rule is deleted with the cluster.
			rule.OwnerReferences = []metav1.OwnerReference{{
				APIVersion: v1.GroupVersion.String(), Kind: "Cluster", Name: cluster.Name, UID: cluster.UID,
			}}
		}
	}
	if err != nil {
		return err
	}
	rules, err := allRules(ctx, c)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(rules, func(r v1.FirewallRule) bool { return r.Name == rule.Name }); i < 0 {
		err = c.CreateRule(ctx, rule)
	} else if !equality.Semantic.DeepEqual(rules[i].Spec, rule.Spec) {
		err = fmt.Errorf("another rule is named %s; choose another name, or remove that one first", rule.Name)
	}
	if err != nil {
		return err
	}
	balancers, err := c.Balancers(ctx, "")
	if err != nil {
		return fmt.Errorf("the rule %s is saved, but may not be in force yet: %w", rule.Name, err)
	}
	balancers = slices.DeleteFunc(balancers, func(lb v1.LoadBalancer) bool {
		return lb.Status.Live == nil || !slices.ContainsFunc(lb.Status.Live.Access, func(a v1.Access) bool {
			return slices.Contains(a.Rules, rule.Name)
		})
	})
	if len(balancers) == 0 {
		a.Report.Linef("Rule %s is in force. It applies to no load balancer of the project %s yet.", rule.Name, a.Project)
		return nil
	}
	a.Report.Linef("Rule %s is in force.", rule.Name)
	return output.Table(a.Stdout, accessRows(balancers))
}

func newFirewallRemoveCommand(a *app.App) *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME", Aliases: []string{"rm"}, Short: "Remove a rule",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			c, err := a.Connect()
			if err != nil {
				return err
			}
			rules, err := allRules(ctx, c)
			if err != nil {
				return err
			}
			i := slices.IndexFunc(rules, func(r v1.FirewallRule) bool { return strings.EqualFold(r.Name, args[0]) })
			if i < 0 {
				return fmt.Errorf("there is no rule %.80q; see %s", args[0], a.CommandLine("firewall list"))
			}
			if err := c.Delete(ctx, &rules[i]); err != nil {
				return err
			}
			if _, err = c.Balancers(ctx, ""); err == nil {
				a.Report.Linef("Rule %s is removed.", rules[i].Name)
			}
			return err
		},
	}
}

// allRules lists the project's rules, followed by the operator's.
func allRules(ctx context.Context, c *client.Client) ([]v1.FirewallRule, error) {
	own, err := c.Rules(ctx, c.Project)
	if err != nil {
		return nil, err
	}
	operators, err := c.Rules(ctx, v1.SystemNamespace)
	return append(own, operators...), err
}
