package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/wetdock/wetdock/api/v1"
	"github.com/wetdock/wetdock/internal/base/home"
	"github.com/wetdock/wetdock/internal/cli/client"
	"github.com/wetdock/wetdock/internal/cli/kubeconfig"
	"github.com/wetdock/wetdock/internal/installation"
	"github.com/wetdock/wetdock/internal/wire/userapi"
)

func (o *ServeOptions) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.Listen, "listen", "", "where the front door listens besides loopback, as `HOST:PORT`")
	flags.StringVar(&o.Advertise, "advertise", "", "where other machines reach the front door, as `HOST:PORT`")
	flags.StringVar(&o.Domain, "domain", "", "a `DOMAIN` whose names all lead to the front door, for kubeconfigs with plain host names")
	flags.StringVar(&o.Network, "network", "", "the `CIDR` range for routers and machines (default: one that the host does not route)")
	flags.Var((*life)(&o.CertificateLife), "certificate-life", "how long certificates live, as a `DURATION` from 1m to 365d (the default); they renew at 80% of it")
	flags.StringVar(&o.ConsoleCert, "console-cert", "", "a PEM `FILE` with your own certificate for the console, read again when it changes; none goes back to the service's")
	flags.StringVar(&o.ConsoleKey, "console-key", "", "the PEM `FILE` with that certificate's key")
	flags.StringVar(&o.Source, "source", "", "a folder or mirror with Kubernetes binaries, as `DIR|URL`")
}

func addHosted(cmd *cobra.Command, o *installation.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Kubeconfig, "management-kubeconfig", "", "keep the records in this `FILE`'s cluster, and run the control planes there as pods")
	flags.BoolVar(&o.InCluster, "in-cluster", false, "do the same in the cluster that this pod runs in")
	flags.StringVar(&o.Image, "image", "", "the `IMAGE` of those pods (default: this release's)")
	flags.StringVar(&o.PullPolicy, "image-pull-policy", "", "their pull `POLICY`")
	flags.StringVar(&o.PullSecret, "image-pull-secret", "", "the `NAME` of a Secret in wetdock-system to pull it with")
	flags.StringVar(&o.StorageClass, "storage-class", "", "the `CLASS` of their volumes (default: the cluster's)")
	flags.StringVar(&o.VolumeSize, "volume-size", "", "the `SIZE` of each, like 8Gi")
	flags.DurationVar(&o.ReplaceAfter, "replace-after", 0, "replace one of three replicas once its node has been gone for this `DURATION`")
}

func serviceHome() (h home.Home, system bool) {
	dir, chosen := home.Find(home.DefaultService)
	return home.Home(dir), !chosen
}

func (a *App) serveCommand() *cobra.Command {
	var o ServeOptions
	var logToFile bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service in the foreground",
		Long:  "Run the service in the foreground. Its home records the flags, and one that is left out keeps its value.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.Hosted.Check(); err != nil {
				return usagef("%v", err)
			}
			if err := a.needHost("running the service", a.args); err != nil && (a.Host == nil || !o.Hosted.On()) {
				return err
			}
			o.Home, _ = serviceHome()
			log := a.Stderr
			if logToFile {
				log = nil
			}
			return untilStopped(cmd.Context(), a.Host.Serve(cmd.Context(), o, log))
		},
	}
	o.addTo(cmd)
	addHosted(cmd, &o.Hosted)
	cmd.Flags().BoolVar(&logToFile, "log-to-file", false, "log to a file in the home")
	cmd.Flag("log-to-file").Hidden = true
	return cmd
}

// ensureService returns a client of a service that answers, and starts that service if this process can.
func (a *App) ensureService(ctx context.Context, o ServeOptions, first v1.ClusterSpec) (*client.Client, error) {
	// Whoever has signed in to a service elsewhere wants no other here, even as root.
	if c, err := a.connect(); err == nil && c.User != "" && o == (ServeOptions{}) {
		return c, nil
	}
	if refusal := a.needHost("starting the service", a.args); refusal != nil {
		if o != (ServeOptions{}) {
			return nil, refusal
		}
		c, err := a.connect()
		if err == nil {
			_, err = c.Info(ctx)
		}
		if err != nil {
			return nil, fmt.Errorf("%s\n%w", err.Error(), refusal)
		}
		return c, nil
	}
	h, system := serviceHome()
	userConfig := client.UserConfig(a.user)
	shareConfig := system && a.user.Home != ""
	if shareConfig {
		if err := a.user.CheckWritable(userConfig); err != nil {
			return nil, fmt.Errorf("cannot write the client's configuration: %w", err)
		}
	}
	o.Home = h
	start := time.Now()
	a.report.line("Bringing up the service")
	started, err := a.Host.Up(ctx, UpOptions{
		ServeOptions: o, System: system, Version: first.Version, Nodes: int(first.Nodes), Progress: a.report.detail,
	})
	if err != nil {
		return nil, err
	}
	note := "already running"
	if started {
		note = "started, with its home in " + string(h)
	}
	a.report.step("service", start, note)

	config, err := client.ReadConfig(h.ClientConfig())
	if err != nil {
		return nil, err
	}
	if shareConfig {
		err = errors.Join(a.saveUserConfig(userConfig, config), config.Subscribe(h, a.user))
	} else {
		err = a.user.Give(config.Path)
	}
	if err != nil {
		return nil, fmt.Errorf("give the calling user the client's configuration: %w", err)
	}
	return client.New(config, a.project)
}

// saveUserConfig keeps a copy of a configuration for another service, which may be the only key to it.
func (a *App) saveUserConfig(path string, config *client.Config) error {
	save := func(path string, data []byte) error {
		return a.user.Edit(path, func([]byte) ([]byte, error) { return data, nil })
	}
	if old, err := client.FindConfig(a.user); err == nil && old.Service() != config.Service() {
		backup := path + "." + old.Service()
		if err := save(backup, old.Data); err != nil {
			return err
		}
		a.report.warn(fmt.Sprintf("%s was for another service; that one is kept as %s", path, backup))
	}
	return save(path, config.Data)
}

type downOptions struct {
	purge, yes bool
	including  []string
}

func (a *App) downCommand() *cobra.Command {
	var o downOptions
	cmd := &cobra.Command{
		Use:   "down",
		Short: "Stop the service and all its clusters",
		Long:  "Stop the service and all its clusters. Their data stays, and up brings them back.",
		RunE:  func(cmd *cobra.Command, _ []string) error { return a.down(cmd.Context(), o) },
	}
	cmd.Flags().BoolVar(&o.purge, "purge", false, "also delete every cluster and all data, and put the host back as it was")
	cmd.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask")
	addIncludingFlag(cmd, &o.including)
	return cmd
}

func (a *App) down(ctx context.Context, o downOptions) error {
	if len(o.including) > 0 && !o.purge {
		return usagef("--including goes with --purge; without that, nothing is deleted")
	}
	if err := a.needHost("stopping the service", a.args); err != nil {
		return err
	}
	h, system := serviceHome()
	backups := purgedBackups(h)
	if o.purge {
		if err := a.confirmPurge(ctx, h, o, backups); err != nil {
			return err
		}
	}
	// The purge takes this file, which is what tells the service's entries from those of others.
	config, _ := client.ReadConfig(h.ClientConfig())
	if err := a.Host.Down(ctx, h, o.purge, system, a.report.line); err != nil {
		return err
	}
	if !o.purge {
		_, err := fmt.Fprintln(a.Stdout, "The service is down. Its data is kept, and wetdock up brings it back.")
		return err
	}
	if config != nil {
		a.forget(kubeconfig.Owner{Service: config.Service()})
		if mine, err := client.FindConfig(a.user); err == nil && system && mine.Service() == config.Service() {
			if err := a.user.Remove(mine.Path); err != nil {
				a.report.warn(err.Error())
			}
			_ = a.user.Remove(filepath.Dir(mine.Path)) // It stays if it holds anything else.
		}
	}
	_, err := fmt.Fprintf(a.Stdout, "The service and all its data are gone%s.\n", backups)
	return err
}

// forget removes entries from the kubeconfig. Their clusters are gone either way, so a failure is only a warning.
func (a *App) forget(owner kubeconfig.Owner) {
	contexts, err := kubeconfig.Find(a.user).Remove(owner)
	for _, name := range contexts {
		a.report.linef("Removed context %s from the kubeconfig", name)
	}
	if err != nil {
		a.report.warn("wetdock's entries may be left in the kubeconfig: " + err.Error())
	}
}

func (a *App) kubeconfigCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the management API's kubeconfig",
		Long:  "Print the management API's kubeconfig. For that of a cluster, use wetdock cluster kubeconfig.",
		RunE: func(*cobra.Command, []string) error {
			config, err := client.FindConfig(a.user)
			if err != nil {
				return err
			}
			data := config.Data
			if config.Login != nil {
				if data, err = withPlugin(data, userapi.Plugin(config.Service(), config.Login.User, "", "")); err != nil {
					return err
				}
			}
			_, err = a.secretStdout().Write(data)
			return err
		},
	}
}
