package installcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/cliflag"
	"github.com/wetdock/wetdock/internal/cli/output"
	"github.com/wetdock/wetdock/internal/cli/purgeguard"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/installation/hostcluster"
	"github.com/wetdock/wetdock/internal/service/install"
)

type uninstallOptions struct {
	host      installation.Options // InCluster is set by --helm-hook
	yes       bool
	including []string
	timeout   cliflag.Duration
}

// NewUninstall returns the uninstall command.
func NewUninstall(a *app.App) *cobra.Command {
	o := uninstallOptions{timeout: cliflag.Duration(5 * time.Minute)}
	cmd := &cobra.Command{
		Use:     "uninstall",
		Short:   "Remove the service from the Kubernetes cluster that it runs on",
		Long:    "Remove the service from the Kubernetes cluster that it runs on, with all its data. It refuses while clusters exist, or while it has the only key of backups in a bucket. For a service on one host, use wetdock down --purge.",
		Example: "  wetdock uninstall --management-kubeconfig ~/.kube/config",
		RunE:    func(cmd *cobra.Command, _ []string) error { return uninstall(cmd.Context(), a, o) },
	}
	cmd.Flags().StringVar(&o.host.Kubeconfig, "management-kubeconfig", "", "the `FILE` of an admin of that cluster")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	purgeguard.AddIncludingFlag(cmd, &o.including)
	cmd.Flags().BoolVar(&o.host.InCluster, "helm-hook", false, "run in the chart's Job, and leave the last objects to Helm")
	cmd.Flag("helm-hook").Hidden = true
	o.timeout.AddAsTimeout(cmd)
	return cmd
}

func uninstall(ctx context.Context, a *app.App, o uninstallOptions) error {
	if !o.host.Enabled() {
		return clierr.Usagef("specify with --management-kubeconfig FILE which cluster the service runs on; for a service on this host, use wetdock down --purge")
	}
	config, err := hostcluster.Config(o.host)
	if err != nil {
		return err
	}
	config.Timeout = 30 * time.Second
	c, err := client.New(config, client.Options{})
	if err != nil {
		return err
	}
	found, err := install.Inspect(ctx, c)
	if err := cmp.Or(err, found.CheckRemovable()); err != nil {
		return err
	}
	if !found.Found {
		_, err := fmt.Fprintf(a.Stdout, "wetdock is not installed at %s.\n", config.Host)
		return err
	}
	again := "wetdock uninstall --management-kubeconfig " + output.ShellQuote(cmp.Or(o.host.Kubeconfig, "FILE")) + " --yes"
	if err := purgeguard.CheckLosses(found.Losses, o.including, again); err != nil {
		return err
	}
	consequence := fmt.Sprintf("deletes the service at %s, with its keys, projects, pools and audit log", config.Host)
	if found.Backups > 0 {
		consequence += fmt.Sprintf(", and %s: those on the store's volume are destroyed, and those in a store of your own need a copy of the backups' key",
			output.Count(found.Backups, "backup"))
	}
	if err := a.Confirm(ctx, o.yes, consequence); err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(o.timeout))
	defer cancel()
	if err := install.Uninstall(limited, c, o.host.InCluster, a.Report.Line); err != nil {
		if errors.Is(limited.Err(), context.DeadlineExceeded) {
			return &clierr.ExitError{Code: clierr.ExitTimeout, Message: err.Error()}
		}
		return err
	}
	if release := found.Release; release.Name != "" && !o.host.InCluster {
		a.Report.Linef("Helm still lists the release; remove it with: helm uninstall %s --namespace %s --no-hooks",
			release.Name, release.Namespace)
	}
	_, err = fmt.Fprintln(a.Stdout, "wetdock is uninstalled.")
	return err
}
