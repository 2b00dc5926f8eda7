// Package servicecmd implements the commands for the service itself: wetdock serve, down, kubeconfig and rotate.
package servicecmd

import (
	"github.com/spf13/cobra"

	"github.com/wetdock/wetdock/internal/cli/app"
	"github.com/wetdock/wetdock/internal/cli/clierr"
	"github.com/wetdock/wetdock/internal/cli/host"
	"github.com/wetdock/wetdock/internal/cli/localservice"
	"github.com/wetdock/wetdock/internal/installation"
)

func addHostedFlags(cmd *cobra.Command, o *installation.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Kubeconfig, "management-kubeconfig", "",
		"store the management objects in this `FILE`'s cluster, and run the control planes there as pods")
	flags.BoolVar(&o.InCluster, "in-cluster", false, "do the same in the cluster that this pod runs in")
	flags.StringVar(&o.Image, "image", "", "the `IMAGE` of those pods (default: this release's)")
	flags.StringVar(&o.PullPolicy, "image-pull-policy", "", "their pull `POLICY`")
	flags.StringVar(&o.PullSecret, "image-pull-secret", "", "the `NAME` of a Secret in wetdock-system to pull it with")
	flags.StringVar(&o.StorageClass, "storage-class", "", "the `CLASS` of their volumes (default: the cluster's)")
	flags.StringVar(&o.VolumeSize, "volume-size", "", "the `SIZE` of each, like 8Gi")
	flags.DurationVar(&o.ReplaceAfter, "replace-after", 0, "replace one of three replicas once its node has been gone for this `DURATION`")
}

// NewServe returns the serve command.
func NewServe(a *app.App) *cobra.Command {
	var o host.ServeOptions
	var logToFile bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service in the foreground",
		Long:  "Run the service in the foreground. Its home stores the flags, and one that is left out keeps its value.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.Hosted.Check(); err != nil {
				return clierr.Usagef("%v", err)
			}
			if err := a.RequireHost("running the service", a.Args); err != nil && (a.Host == nil || !o.Hosted.Enabled()) {
				return err
			}
			o.Home, _ = localservice.Home()
			log := a.Stderr
			if logToFile {
				log = nil
			}
			return app.IgnoreInterrupt(cmd.Context(), a.Host.Serve(cmd.Context(), o, log))
		},
	}
	localservice.AddFlags(cmd, &o)
	addHostedFlags(cmd, &o.Hosted)
	cmd.Flags().BoolVar(&logToFile, "log-to-file", false, "log to a file in the home")
	cmd.Flag("log-to-file").Hidden = true
	return cmd
}
