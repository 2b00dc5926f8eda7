package backupcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/backup/schedule"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/progress"
	"github.com/wetdock/wetdock/internal/cli/validate"
	"github.com/wetdock/wetdock/internal/kube/condition"
)

type createOptions struct {
	name       string
	management bool
	wait       cliflag.Wait
}

func newCreateCommand(a *app.App) *cobra.Command {
	var o createOptions
	cmd := &cobra.Command{
		Use:               "create [CLUSTER]",
		Short:             "Back up a cluster now",
		Long:              "Back up a cluster's objects, keys and spec, while it keeps serving. " + volumesNotIncluded,
		Example:           "  wetdock backup create dev --name before-lunch\n  wetdock backup create --management",
		ValidArgsFunction: a.CompleteCluster,
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.management == (len(args) > 0) {
				return clierr.Usagef("give either CLUSTER or --management")
			}
			if o.name != "" && (len(o.name) > maxBackupName || len(validation.IsDNS1123Subdomain(o.name)) > 0) {
				return validate.Name("backup", o.name, maxBackupName)
			}
			return createBackup(cmd.Context(), a, append(args, v1.ManagementData)[0], &o)
		},
	}
	cmd.Flags().StringVar(&o.name, "name", "", "the backup's name (default: the cluster's, and the time)")
	addManagementFlag(cmd, &o.management)
	o.wait.AddTo(cmd)
	return cmd
}

func createBackup(ctx context.Context, a *app.App, cluster string, o *createOptions) (err error) {
	c, err := connectForBackups(a, o.management)
	if err != nil {
		return err
	}
	cluster = strings.ToLower(cluster)
	if !o.management {
		if _, _, err := a.FindCluster(ctx, cluster); err != nil {
			return err
		}
	}
	var b *v1.Backup
	for at := time.Now(); b == nil; at = at.Add(time.Second) {
		name := o.name
		if name == "" {
			name = schedule.Name(cluster, at)
		}
		b, err = c.CreateBackup(ctx, name, cluster)
		if err != nil {
			return err
		} else if b == nil && o.name != "" {
			return fmt.Errorf("backup %s already exists; choose another name, or delete that one first", name)
		}
	}
	result := fmt.Sprintf("Backup %s is in progress; see %s.", b.Name, a.CommandLine("backup list"))
	if !o.wait.NoWait {
		b, err = awaitBackup(ctx, a, c, b, o.wait.Timeout)
		if err != nil {
			return err
		}
		result = fmt.Sprintf("Backup %s is stored: %s. %s", b.Name, humanize.IBytes(uint64(b.Status.Size)), volumesNotIncluded)
		warnAboutHostLoss(ctx, a, c)
	}
	if o.wait.Format.JSON() {
		return output.JSON(a.Stdout, output.CleanObjects([]v1.Backup{*b}, "Backup")[0])
	}
	_, err = fmt.Fprintln(a.Stdout, result)
	return err
}

// awaitBackup waits until the backup is stored. It deletes a failed backup, so that its name is free for the next attempt.
func awaitBackup(ctx context.Context, a *app.App, c *client.Client, b *v1.Backup, timeout cliflag.Duration) (*v1.Backup, error) {
	var failure error
	err := a.Report.Await(ctx, timeout, "backup "+b.Name, a.CommandLine("backup list"), func(ctx context.Context, w *progress.Waiter) error {
		return c.WatchBackup(ctx, b, client.Watcher[*v1.Backup]{OnError: w.ShowRetry, OnChange: func(seen *v1.Backup) (bool, error) {
			if seen == nil {
				return true, nil
			}
			b = seen
			state := condition.Of(b.Status.Conditions, v1.ConditionReady)
			if failure == nil && schedule.Failed(b) {
				failure = fmt.Errorf("no backup was made: %s", state.Message)
				return false, c.Delete(ctx, b)
			}
			if !state.Done && failure == nil {
				w.Show(state.Message)
			}
			return state.Done, nil
		}})
	})
	if failure == nil && err == nil && !schedule.Stored(b) {
		failure = fmt.Errorf("backup %s was deleted meanwhile", b.Name)
	}
	return b, errors.Join(failure, err)
}
