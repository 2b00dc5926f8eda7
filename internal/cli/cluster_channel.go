package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/upgrade"
)

const windowUsage = "when a channel's upgrades may begin, `\"[DAYS] HH:MM-HH:MM [ZONE]\"` (default: " + upgrade.DefaultWindow + " each day, UTC)"

type channelOptions struct {
	channel, window string
	notice          time.Duration
	pause, resume   bool
	given           func(flag string) bool
	format          format
}

func (a *App) clusterChannelCommand() *cobra.Command {
	var o channelOptions
	cmd := &cobra.Command{
		Use:   "channel NAME [rapid|regular|stable|none]",
		Short: "Let the service upgrade a cluster, say when, or pause that",
		Long: `Put a cluster on a channel, or with none pin it to the version that it has.
rapid is the newest tested minor on offer, regular the one before, and stable the one before that.
An upgrade is announced, and begins in the first window after the notice has run out.`,
		Example: `  wetdock cluster channel dev regular --window "Sat,Sun 02:00-06:00 Europe/Berlin"
  wetdock cluster channel dev --pause`,
		ValidArgsFunction: a.completeCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.channel, o.given = strings.ToLower(append(args, "")[1]), cmd.Flags().Changed
			if err := o.applyTo(&v1.ClusterSpec{}); err != nil {
				return err
			}
			return a.setChannel(cmd.Context(), args[0], &o)
		},
	}
	cmd.Flags().StringVar(&o.window, "window", "", windowUsage)
	cmd.Flags().DurationVar(&o.notice, "notice", 24*time.Hour, "the least time from announcing an upgrade to beginning it")
	cmd.Flags().BoolVar(&o.pause, "pause", false, "hold the channel's upgrades back")
	cmd.Flags().BoolVar(&o.resume, "resume", false, "end a pause")
	cmd.MarkFlagsMutuallyExclusive("pause", "resume")
	o.format.addTo(cmd)
	return cmd
}

func checkChannel(name string) error {
	if !slices.Contains(v1.Channels(), v1.Channel(name)) {
		return usagef("there is no channel %q; use rapid, regular or stable", name)
	}
	return nil
}

func (o *channelOptions) applyTo(spec *v1.ClusterSpec) error {
	switch o.channel {
	case "":
	case "none":
		spec.Channel = ""
	default:
		if err := checkChannel(o.channel); err != nil {
			return err
		}
		spec.Channel, spec.Version = v1.Channel(o.channel), ""
	}
	policy := &spec.Upgrades
	if o.given("window") {
		if _, err := upgrade.ParseWindow(o.window); err != nil {
			return usagef("%v", err)
		}
		policy.Window = o.window
	}
	if o.given("notice") {
		if o.notice < 0 || o.notice > 90*24*time.Hour {
			return usagef("--notice must be from 0s to 2160h, not %v", o.notice)
		}
		policy.Notice = &metav1.Duration{Duration: o.notice.Round(time.Second)}
	}
	policy.Paused = (policy.Paused || o.pause) && !o.resume
	return nil
}

func (a *App) setChannel(ctx context.Context, name string, o *channelOptions) error {
	c, old, err := a.findCluster(ctx, name)
	if err != nil {
		return err
	}
	want := old.DeepCopy()
	if err := o.applyTo(&want.Spec); err != nil {
		return err
	}
	if want.Spec.Channel != "" {
		if _, err := c.Versions(ctx); err != nil { // The service then knows where the channel stands.
			return err
		}
	}
	cluster, err := a.apply(ctx, c, old, want, false)
	if err != nil {
		return err
	}
	err = a.await(ctx, span(time.Minute), "the service to take it up", a.command("cluster status %s", name), func(ctx context.Context, w *waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{Lost: w.lost, See: func(seen *v1.Cluster) (bool, error) {
			if seen == nil {
				return false, fmt.Errorf("cluster %s was deleted meanwhile", name)
			}
			cluster = seen
			return slices.ContainsFunc(seen.Status.Conditions, func(c metav1.Condition) bool {
				return c.Type == v1.ConditionSettled && c.ObservedGeneration >= seen.Generation
			}), nil
		}})
	})
	if err != nil {
		return err
	}
	if o.format.json() {
		return printJSON(a.Stdout, clusterForOutput(*cluster))
	}
	return printTable(a.Stdout, upgradeFacts(cluster))
}

// upgradeFacts says how a cluster is upgraded, and what is coming.
func upgradeFacts(c *v1.Cluster) [][]string {
	policy, channel := c.Spec.Upgrades, "none; the cluster stays at its version"
	if c.Spec.Channel != "" {
		if channel = fmt.Sprintf("%s, window %s UTC", c.Spec.Channel, upgrade.DefaultWindow); policy.Window != "" {
			channel = fmt.Sprintf("%s, window %s", c.Spec.Channel, policy.Window)
		}
	}
	if policy.Paused {
		channel += "; upgrades are paused"
	}
	facts := [][]string{{"Channel:", channel}}
	if coming := c.Status.ComingUpgrade; coming != nil {
		text := "to " + coming.Version
		if coming.NotBefore != nil {
			text += ", not before " + timestamp(coming.NotBefore.Time)
		}
		if coming.Blocked != "" {
			text += "; blocked: " + coming.Blocked
		}
		facts = append(facts, []string{"Coming upgrade:", text})
	} else if has := c.Status.Version; c.Status.Stopped && !upgrade.Satisfies(has, c.Spec.Version) && upgrade.RefuseDowngrade(has, c.Spec.Version) == nil {
		facts = append(facts, []string{"Coming upgrade:", "to " + c.Spec.Version + ", as the spec asks, once the cluster is started"})
	}
	if op := c.Status.Operation(); op != nil && op.Type != v1.OperationStop && c.Spec.Stopped && !c.Status.Stopped {
		facts = append(facts, []string{"Coming stop:", "as the spec asks, after the " + op.Summary})
	}
	return facts
}

func operationRows(operations []v1.Operation) [][]string {
	rows := [][]string{{"OPERATION", "STARTED", "TOOK", "REQUESTED BY", "OUTCOME", "MESSAGE"}}
	for _, op := range operations[:min(len(operations), 10)] {
		took := ""
		if op.Finished != nil {
			took = age(op.Started.Time, op.Finished.Time)
		} else {
			op.Message = strings.TrimSuffix(op.Step+": "+op.Message, ": ")
		}
		rows = append(rows, []string{op.Summary, timestamp(op.Started.Time), took, op.RequestedBy, string(op.Outcome), op.Message})
	}
	return rows
}

func timestamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }
