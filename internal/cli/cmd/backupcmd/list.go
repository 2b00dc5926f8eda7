package backupcmd

import (
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

func newListCommand(a *app.App) *cobra.Command {
	var f cliflag.Format
	var management bool
	cmd := &cobra.Command{
		Use:               "list [CLUSTER]",
		Aliases:           []string{"ls"},
		Short:             "List backups, newest first",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connectForBackups(a, management)
			if err != nil {
				return err
			}
			all, err := c.Backups(cmd.Context())
			if err != nil {
				return err
			}
			all = schedule.NewestFirst(slices.DeleteFunc(all, func(b v1.Backup) bool {
				return len(args) > 0 && !strings.EqualFold(b.Spec.Cluster, args[0])
			}))
			if f.JSON() {
				return output.Items(a.Stdout, output.CleanObjects(all, "Backup"))
			}
			if len(all) == 0 {
				of := strings.Join(append([]string{""}, args...), " of ")
				a.Report.Linef("There are no backups%s. Create one with %s.", of, a.CommandLine("backup create CLUSTER"))
				return nil
			}
			return output.Table(a.Stdout, backupRows(all, time.Now()))
		},
	}
	f.AddTo(cmd)
	addManagementFlag(cmd, &management)
	return cmd
}

func backupRows(all []v1.Backup, now time.Time) [][]string {
	rows := [][]string{{"NAME", "CLUSTER", "REASON", "VERSION", "SIZE", "AGE", "STATUS"}}
	for _, b := range all {
		size := ""
		state := condition.Of(b.Status.Conditions, v1.ConditionReady).Message
		switch {
		case schedule.Stored(&b):
			size = humanize.IBytes(uint64(b.Status.Size))
			state = "stored"
			if until := b.Status.Expires; until != nil {
				state += " until " + until.UTC().Format(output.MinuteFormat)
			}
		case schedule.Failed(&b):
			state = "failed: " + state
		case b.DeletionTimestamp != nil:
			state = "being deleted"
		}
		rows = append(rows, []string{
			b.Name, b.Spec.Cluster, strings.ToLower(string(b.Spec.Reason)), b.Status.Version, size, output.Age(b.Time(), now), state,
		})
	}
	return rows
}
