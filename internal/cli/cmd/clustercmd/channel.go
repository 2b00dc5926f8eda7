package clustercmd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/clusterops"
	"github.com/wetdock/wetdock/internal/cli/clusterspec"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/upgrade"
)

type channelOptions struct {
	channel, window string
	notice          time.Duration
	pause, resume   bool
	given           func(flag string) bool
	format          cliflag.Format
}

func newChannelCommand(a *app.App) *cobra.Command {
	var o channelOptions
	cmd := &cobra.Command{
		Use:   "channel NAME [rapid|regular|stable|none]",
		Short: "Set, schedule or pause a cluster's automatic upgrades",
		Long: `Put a cluster on a channel, or with none pin it to the version that it has.
rapid is the newest tested minor that is available, regular the one before, and stable the one before that.
An upgrade is announced, and begins in the first window after the notice has run out.`,
		Example: `  wetdock cluster channel dev regular --window "Sat,Sun 02:00-06:00 Europe/Berlin"
  wetdock cluster channel dev --pause`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			o.channel = strings.ToLower(append(args, "")[1])
			o.given = cmd.Flags().Changed
			if err := o.applyTo(&v1.ClusterSpec{}); err != nil {
				return err
			}
			return setChannel(cmd.Context(), a, args[0], &o)
		},
	}
	cmd.Flags().StringVar(&o.window, "window", "", clusterspec.WindowUsage)
	cmd.Flags().DurationVar(&o.notice, "notice", 24*time.Hour, "the least time from announcing an upgrade to beginning it")
	cmd.Flags().BoolVar(&o.pause, "pause", false, "hold the channel's upgrades back")
	cmd.Flags().BoolVar(&o.resume, "resume", false, "end a pause")
	cmd.MarkFlagsMutuallyExclusive("pause", "resume")
	o.format.AddTo(cmd)
	return cmd
}

func (o *channelOptions) applyTo(spec *v1.ClusterSpec) error {
	switch o.channel {
	case "":
	case "none":
		spec.Channel = ""
	default:
		if err := validate.Channel(o.channel); err != nil {
			return err
		}
		spec.Channel = v1.Channel(o.channel)
		spec.Version = ""
	}
	policy := &spec.Upgrades
	if o.given("window") {
		if _, err := upgrade.ParseWindow(o.window); err != nil {
			return clierr.Usagef("%v", err)
		}
		policy.Window = o.window
	}
	if o.given("notice") {
		if o.notice < 0 || o.notice > 90*24*time.Hour {
			return clierr.Usagef("--notice must be from 0s to 2160h, not %v", o.notice)
		}
		policy.Notice = &metav1.Duration{Duration: o.notice.Round(time.Second)}
	}
	policy.Paused = (policy.Paused || o.pause) && !o.resume
	return nil
}

func setChannel(ctx context.Context, a *app.App, name string, o *channelOptions) error {
	c, old, err := a.FindCluster(ctx, name)
	if err != nil {
		return err
	}
	want := old.DeepCopy()
	if err := o.applyTo(&want.Spec); err != nil {
		return err
	}
	if want.Spec.Channel != "" {
		if _, err := c.Versions(ctx); err != nil { // This makes the service resolve the channel's version.
			return err
		}
	}
	cluster, err := clusterops.Apply(ctx, a, c, old, want, false)
	if err != nil {
		return err
	}
	goal := "the service to process it"
	check := a.CommandLine("cluster status %s", name)
	err = a.Report.Await(ctx, cliflag.Duration(time.Minute), goal, check, func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchCluster(ctx, cluster, client.Watcher[*v1.Cluster]{OnError: w.ShowRetry, OnChange: func(seen *v1.Cluster) (bool, error) {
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
	if o.format.JSON() {
		return output.JSON(a.Stdout, output.CleanCluster(*cluster))
	}
	return output.Table(a.Stdout, upgradeRows(cluster))
}
