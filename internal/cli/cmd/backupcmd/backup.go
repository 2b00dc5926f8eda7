// Package backupcmd implements wetdock backup.
package backupcmd

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
)

const (
	maxBackupName      = 100
	volumesNotIncluded = "The contents of volumes are not included."
)

// New returns the backup command.
func New(a *app.App) *cobra.Command {
	cmd := app.Group("backup", "Back up and restore clusters",
		newCreateCommand(a),
		newListCommand(a),
		newRestoreCommand(a),
		newDeleteCommand(a),
		newVerifyCommand(a),
		newScheduleCommand(a),
		newStoreCommand(a),
		newKeyCommand(a),
		newImportCommand(a),
		newRebuildCommand(a),
		newMoveCommand(a),
	)
	cmd.Long = "A backup holds a cluster's objects, keys and spec, encrypted. " + volumesNotIncluded
	return cmd
}

// addManagementFlag lets a command work on the backups of the service's management data.
func addManagementFlag(cmd *cobra.Command, management *bool) {
	cmd.Flags().BoolVar(management, "management", false,
		"the service's management data, with which wetdock backup rebuild replaces a lost host")
}

func connectForBackups(a *app.App, management bool) (*client.Client, error) {
	c, err := a.Connect()
	if err == nil && management {
		c.Project = v1.SystemNamespace
	}
	return c, err
}

func findBackup(ctx context.Context, a *app.App, name string, management bool) (*client.Client, *v1.Backup, error) {
	c, err := connectForBackups(a, management)
	if err != nil {
		return nil, nil, err
	}
	b, err := c.Backup(ctx, strings.ToLower(name))
	return c, b, err
}

func completeBackup(a *app.App) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		return a.Complete(cmd, prefix, func(ctx context.Context, c *client.Client) (names []string) {
			all, _ := c.Backups(ctx)
			for i := 0; i < len(all) && len(args) == 0; i++ {
				names = append(names, all[i].Name)
			}
			return names
		})
	}
}

// warnAboutHostLoss warns about what would be lost with the host.
// Only the operator can read the settings, so other users see no warning.
func warnAboutHostLoss(ctx context.Context, a *app.App, c *client.Client) {
	settings, err := c.BackupSettings(ctx, nil)
	if err == nil && !settings.KeyTaken {
		a.Report.Warn("nothing can be restored without the backups' key. Copy it to another computer: wetdock backup key > backup.key")
	}
	if err == nil && settings.InCluster {
		a.Report.Linef("Backups are on %s, and would be lost with it. To keep them elsewhere, see wetdock backup store --help.",
			settings.Store.Location)
	}
	if err == nil && settings.InHome {
		a.Report.Linef("Backups are in %s, and would be lost with the host or with wetdock down --purge. To keep them elsewhere, see wetdock backup store --help.",
			settings.Store.Location)
	}
}
