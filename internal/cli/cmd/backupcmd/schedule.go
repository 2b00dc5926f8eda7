package backupcmd

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

const maxBackupsKept = 1000

func newScheduleCommand(a *app.App) *cobra.Command {
	var keep int32
	var management bool
	var f cliflag.Format
	cmd := &cobra.Command{
		Use:   "schedule [CLUSTER] [SCHEDULE|default|off]",
		Short: "Show or set when a cluster is backed up automatically",
		Long: `Show or set when a cluster is backed up automatically, and how many of those backups are kept.
By default a cluster is backed up daily, and the management data hourly and after each change of keys, machines, roles or rules.
A schedule is in cron's form, in UTC unless it starts like "TZ=Europe/Berlin ". While it is off, no backup is pruned.`,
		Example: `  wetdock backup schedule dev "0 3 * * *" --keep 14
  wetdock backup schedule --management @hourly
  wetdock backup schedule dev off`,
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if management {
				args = append([]string{v1.ManagementData}, args...)
			}
			if len(args) == 0 || len(args) > 2 {
				return clierr.Usagef("give either CLUSTER or --management, and then the schedule in quotes")
			}
			if cmd.Flags().Changed("keep") && (keep < 1 || keep > maxBackupsKept) {
				return clierr.Usagef("--keep must be from 1 to %d, not %d", maxBackupsKept, keep)
			}
			var text string
			if len(args) == 2 && !strings.EqualFold(args[1], "default") {
				text = args[1]
				if strings.EqualFold(text, v1.BackupsOff) {
					text = v1.BackupsOff
				} else if _, err := schedule.Next(text, time.Now()); err != nil {
					return clierr.Usagef("%v", err)
				}
			}
			edit := func(p v1.BackupPolicy) v1.BackupPolicy {
				p.Keep = cmp.Or(keep, p.Keep)
				if len(args) == 2 {
					p.Schedule = text
				}
				return p
			}
			set := scheduleCluster
			if management {
				set = scheduleManagement
			}
			policy, next, err := set(cmd.Context(), a, args[0], edit)
			if err != nil {
				return err
			}
			return printSchedule(a, policy, next, f)
		},
	}
	cmd.Flags().Int32Var(&keep, "keep", 0, fmt.Sprintf("how many scheduled backups to keep (a cluster's default: %d)", v1.DefaultBackupsKept))
	addManagementFlag(cmd, &management)
	f.AddTo(cmd)
	return cmd
}

func scheduleCluster(
	ctx context.Context, a *app.App, name string, edit func(v1.BackupPolicy) v1.BackupPolicy,
) (policy v1.BackupPolicy, next time.Time, err error) {
	c, old, err := a.FindCluster(ctx, name)
	if err != nil {
		return policy, next, err
	}
	want := old.DeepCopy()
	want.Spec.Backups = edit(old.Spec.Backups)
	if want.Spec.Backups != old.Spec.Backups {
		if _, err := c.SaveCluster(ctx, old, want); err != nil {
			return policy, next, err
		}
		warnAboutHostLoss(ctx, a, c)
	}
	policy = schedule.ForCluster(old, want.Spec.Backups)
	if _, coming := schedule.Advance(policy.Schedule, old.Status.ComingBackup, time.Now()); coming != nil {
		next = coming.Due.Time
	}
	return policy, next, nil
}

func scheduleManagement(
	ctx context.Context, a *app.App, _ string, edit func(v1.BackupPolicy) v1.BackupPolicy,
) (policy v1.BackupPolicy, next time.Time, err error) {
	c, err := a.Connect()
	if err != nil {
		return policy, next, err
	}
	settings, err := c.BackupSettings(ctx, nil)
	if want := userapi.BackupPolicy(edit(v1.BackupPolicy(settings.Management))); err == nil && want != settings.Management {
		settings, err = c.BackupSettings(ctx, &userapi.BackupChange{Management: &want})
		warnAboutHostLoss(ctx, a, c)
	}
	return v1.BackupPolicy(settings.ManagementInEffect), settings.Next, err
}

func printSchedule(a *app.App, policy v1.BackupPolicy, next time.Time, f cliflag.Format) (err error) {
	switch {
	case f.JSON():
		return output.JSON(a.Stdout, struct {
			v1.BackupPolicy
			Next time.Time `json:"next,omitzero"`
		}{policy, next})
	case policy.Off():
		_, err = fmt.Fprintln(a.Stdout, "No backups are scheduled, and none is pruned.")
	default:
		_, err = fmt.Fprintf(a.Stdout, "Backups are made at %q, next at %s, and %d kept. %s\n",
			policy.Schedule, next.UTC().Format(output.MinuteFormat), policy.Keep, volumesNotIncluded)
	}
	return err
}
