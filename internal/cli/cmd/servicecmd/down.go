package servicecmd

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
	"github.com/wetdock/wetdock/internal/cli/kubecontext"
	"github.com/wetdock/wetdock/internal/cli/localservice"
	"github.com/wetdock/wetdock/internal/cli/purgeguard"
)

type downOptions struct {
	purge, yes bool
	including  []string
}

// NewDown returns the down command.
func NewDown(a *app.App) *cobra.Command {
	var o downOptions
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop the service and all its clusters",
		Long:  "Stop the service and all its clusters. Their data stays, and up brings them back.",
		RunE:  func(cmd *cobra.Command, _ []string) error { return down(cmd.Context(), a, o) },
	}
	cmd.Flags().BoolVar(&o.purge, "purge", false, "also delete every cluster and all data, and put the host back as it was")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	purgeguard.AddIncludingFlag(cmd, &o.including)
	return cmd
}

func down(ctx context.Context, a *app.App, o downOptions) error {
	if len(o.including) > 0 && !o.purge {
		return clierr.Usagef("--including goes with --purge; without that, nothing is deleted")
	}
	if err := a.RequireHost("stopping the service", a.Args); err != nil {
		return err
	}
	h, system := localservice.Home()
	backups := purgedBackups(h)
	if o.purge {
		if err := confirmPurge(ctx, a, h, o, backups); err != nil {
			return err
		}
	}
	// The purge deletes this file, which identifies the service's kubeconfig entries, so it is read first.
	config, _ := client.ReadConfig(h.ClientConfig())
	if err := a.Host.Down(ctx, h, o.purge, system, a.Report.Line); err != nil {
		return err
	}
	if !o.purge {
		_, err := fmt.Fprintln(a.Stdout, "The service is down. Its data is kept, and wetdock up brings it back.")
		return err
	}
	if config != nil {
		kubecontext.Remove(a, kubeconfig.Owner{Service: config.Service()})
		if mine, err := client.FindConfig(a.User); err == nil && system && mine.Service() == config.Service() {
			if err := a.User.Remove(mine.Path); err != nil {
				a.Report.Warn(err.Error())
			}
			_ = a.User.Remove(filepath.Dir(mine.Path)) // The directory stays if it is not empty.
		}
	}
	_, err := fmt.Fprintf(a.Stdout, "The service and all its data are gone%s.\n", backups)
	return err
}
