package backupcmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/diagnose"
)

func newMoveCommand(a *app.App) *cobra.Command {
	var (
		o      host.MoveOptions
		source sourceFlags
		yes    bool
	)
	cmd := &cobra.Command{
		Use:   "move STORE",
		Short: "Move or restore a service, with all its clusters, to an installation on Kubernetes",
		Long: `Give an installation that has no clusters the keys, projects, users and clusters in the backups of a single host,
or of an installation that was lost. The STORE default is the volume of the installation itself.
Joined machines follow, and saved kubeconfigs work, once the name that they dial leads to the installation's front doors.
The old service must stay off. Local machines do not move. ` + volumesNotIncluded + "\n\n" + storeHelp,
		Example: "  sudo wetdock backup move /var/lib/wetdock/backups --key backup.key --management-kubeconfig host.kubeconfig",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if o.Kubeconfig == "" {
				return clierr.Usagef("--management-kubeconfig is missing; give the file of an admin of the cluster that wetdock is installed on")
			}
			o.Store, o.Keys, err = resolveSource(ctx, a, args[0], source, "moving a service")
			if err != nil {
				return err
			}
			o.From = source.from
			o.Progress = a.Report.Line
			o.Confirm = func(consequence string) error { return a.Confirm(ctx, yes, consequence) }
			return move(ctx, a, o)
		},
	}
	cmd.Flags().StringVar(&o.Kubeconfig, "management-kubeconfig", "", "the `FILE` of an admin of the cluster that wetdock is installed on")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	source.addTo(cmd)
	return cmd
}

func move(ctx context.Context, a *app.App, o host.MoveOptions) error {
	if err := a.Host.Move(ctx, o); err != nil {
		return err
	}
	_, err := fmt.Fprintf(a.Stdout,
		"The service has moved. Point its name at the front doors, and then run: wetdock login --management-kubeconfig %s\n",
		diagnose.ShellWord(o.Kubeconfig))
	return err
}
